"""Everything that a client can see. What has no key here cannot leave the server."""

import re
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, StrictStr, model_validator, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from chat_scopes.values.context import Provenance
from chat_scopes.values.text import storable

MAX_TITLE = 200
T = TypeVar("T")


def epoch_ms(value: Any) -> Any:
    return int(value.timestamp() * 1000) if isinstance(value, datetime) else value


def wire_id(key: Any) -> int | str:
    """JavaScript reads an integer past 2^53 wrongly."""
    return key if isinstance(key, int) and abs(key) <= 2**53 else str(key)


Time = Annotated[int, BeforeValidator(epoch_ms)]
ScopeId = Annotated[int | str, BeforeValidator(wire_id)]
Label = Annotated[str, BeforeValidator(lambda value: storable(str(value)))]
ClientId = Annotated[str, Field(max_length=64)]
MessageStatus = Literal["queued", "streaming", "complete", "stopped", "failed", "interrupted", "awaiting_approval"]
JobState = Literal["running", "done", "failed", "interrupted", "awaiting_approval", "denied"]
Failure = Literal["timeout", "bad_arguments", "denied", "interrupted", "error"]
TurnErrorCode = Literal["turn_failed", "turn_timeout", "turn_interrupted"]


class Shape(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )


class ScopedChatMessage(Shape):
    """A frame from the browser."""

    type: Literal["message", "load_conversation", "force_unlock", "ping"]
    scope_id: StrictInt | StrictStr | None = None
    conversation_id: UUID | None = None
    content: str | None = None
    reason: str | None = None
    client_id: ClientId | None = None

    @model_validator(mode="after")
    def has_content(self) -> "ScopedChatMessage":
        if self.type == "message" and not (self.content or "").strip():
            raise ValueError("a message needs content that is not blank")
        return self


class ChatScopeInfo(Shape):
    id: ScopeId
    title: Label
    subtitle: Label | None = None
    description: Label | None = None
    status: Label | None = None
    last_updated: Time | None = None
    access_mode: Label | None = None


class ChatConversationInfo(Shape):
    id: int
    conversation_id: UUID
    title: str | None
    owner: Label
    last_updated: Time


class ConversationDetail(ChatConversationInfo):
    kind: str
    scope_id: ScopeId


class ConversationTitle:
    PROMPT = (
        "Write a title of at most eight words for a conversation that starts with the message below. "
        "Use the message's language. Reply with the title alone, as plain text, and do not answer the message."
    )

    _QUOTES = ('""', "''", "“”", "‘’", "„“", "«»", "「」", "``")
    _EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,3}|~~)(?=\S)(.+?)(?<=\S)\1(?![\w*])")

    @classmethod
    def clean(cls, raw: str | None) -> str | None:
        lines = storable(raw or "").strip().splitlines()
        title, before = (lines[0][: 2 * MAX_TITLE] if lines else ""), None
        while title != before:
            before = title
            title = cls._EMPHASIS.sub(r"\2", " ".join(re.sub(r"^#+\s", "", title).split()))
            if len(title) > 1 and cls._is_wrapped(title):
                title = title[1:-1]
        return title[:MAX_TITLE].rstrip() if title.strip("*_~#\ufffd " + "".join(cls._QUOTES)) else None

    @classmethod
    def _is_wrapped(cls, title: str) -> bool:
        ends, inside = title[0] + title[-1], title[1:-1]
        # In `"A" and "B"` the outer quotes are not a pair; the apostrophe in `'It's on'` is no quote.
        closes_early = re.search(rf"\S{re.escape(title[-1])}\s", inside)
        return ends in cls._QUOTES and not closes_early


@with_config(json_schema_extra={"required": ["type", "text"]})
class TextPart(TypedDict):
    type: Literal["text"]
    text: str
    html: NotRequired[str]
    blocks: NotRequired[list[str]]
    upto: NotRequired[int]


class ToolPart(TypedDict):
    type: Literal["tool"]
    toolCallId: str
    jobId: str
    name: str
    state: JobState
    input: Any
    output: Any
    failure: Failure | None
    attempts: int
    truncated: bool
    approved: bool | None


class SourcePart(TypedDict):
    type: Literal["source"]
    url: str
    title: str
    provenance: Provenance


Part = Annotated[TextPart | ToolPart | SourcePart, Field(discriminator="type")]


class TurnError(Shape):
    status: TurnErrorCode
    message: str


class ChatMessage(Shape):
    id: int
    role: Literal["user", "assistant"]
    status: MessageStatus
    parts: list[Part]
    created_at: Time
    workflow_id: UUID | None
    client_id: str | None
    position: int | None
    versions: list[int]
    error: TurnError | None
    scheduled: bool

    @property
    def text(self) -> str:
        return text_of(self.parts)


class JobInfo(Shape):
    job_id: UUID
    workflow_id: UUID
    type: Literal["model", "tool", "title", "summary"]
    name: str
    state: JobState
    failure: Failure | None
    attempts: int
    input: Any
    output: Any
    input_tokens: int
    output_tokens: int
    started_at: Time
    ended_at: Time | None


class TaskInfo(Shape):
    id: UUID
    conversation_id: UUID
    prompt: str
    time_zone: str
    cron: str | None
    run_at: Time | None
    schedule: str
    next_runs: list[Time]
    paused: bool
    pause_reason: str | None


class TaskRun(Shape):
    message_id: int
    workflow_id: UUID | None
    status: Literal["queued", "running", "completed", "stopped", "failed", "interrupted", "awaiting_approval"]
    created_at: Time


class Page(Shape, Generic[T]):
    """`next` is a cursor in the service and a URL in the REST API."""

    results: list[T]
    next: str | None


def text_of(parts: list[Part]) -> str:
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text")
