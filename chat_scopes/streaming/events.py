"""What a subscription yields. A transport encodes these for its own protocol."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast
from uuid import UUID

from chat_scopes.values.shapes import (
    ChatConversationInfo,
    ChatMessage,
    JoinedStream,
    Page,
    Part,
    RenderPatch,
    TurnError,
)

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Event:
    conversation_id: UUID
    workflow_id: UUID | None
    _encoded: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def encoded(self, encode: Callable[["Event"], T]) -> T:
        """Return `encode(self)`. All readers of a streaming answer get the same events, so each is encoded once.

        Shared events hold no translated text. Every other event has one reader, and is encoded in their language.
        """
        if encode not in self._encoded:
            self._encoded[encode] = encode(self)
        return cast(T, self._encoded[encode])


@dataclass(frozen=True, kw_only=True)
class Replay(Event):
    """The latest messages of the current branch. They replace all that the reader holds."""

    info: ChatConversationInfo
    page: Page[ChatMessage]


@dataclass(frozen=True, kw_only=True)
class TurnOpened(Event):
    scope_id: int | str | None  # None in a chat about no object.


@dataclass(frozen=True, kw_only=True)
class MessageSet(Event):
    """A new message, or a new form of the one with its id."""

    message: ChatMessage


@dataclass(frozen=True, kw_only=True)
class TextAdded(Event):
    message_id: int
    index: int
    text: str
    render: RenderPatch | None
    joined: JoinedStream | None = None


@dataclass(frozen=True, kw_only=True)
class PartSet(Event):
    message_id: int
    index: int
    part: Part


@dataclass(frozen=True, kw_only=True)
class ActivityChanged(Event):
    message_id: int
    activity: str | None


@dataclass(frozen=True, kw_only=True)
class AnswerStored(Event):
    """The final form of the open turn's answer."""

    message: ChatMessage


@dataclass(frozen=True, kw_only=True)
class TurnEnded(Event):
    status: Literal["completed", "stopped", "awaiting_approval", "awaiting_answer"]


@dataclass(frozen=True, kw_only=True)
class TurnFailed(Event):
    error: TurnError


@dataclass(frozen=True, kw_only=True)
class TitleChanged(Event):
    """The title has changed, or the members."""

    info: ChatConversationInfo


@dataclass(frozen=True, kw_only=True)
class Deleted(Event):
    """The conversation is gone, or the reader was `removed` from it. This is a subscription's last event."""

    removed: bool = False


@dataclass(frozen=True, kw_only=True)
class Tick(Event):
    """Time has passed. Only a reader that called `tick_every` gets this, to send a keep-alive or to check access."""
