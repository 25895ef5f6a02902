"""The frames that the server sends on a socket, and how a subscription's events become frames."""

import time
from collections.abc import Iterator
from typing import Any, Literal
from uuid import UUID

from django.utils.translation import gettext as _
from pydantic import Field

from chat_scopes.streaming import events
from chat_scopes.values.errors import RefusalCode
from chat_scopes.values.shapes import (
    ActivityName,
    ChatConversationInfo,
    ChatMessage,
    ErrorReason,
    JoinedStream,
    Part,
    RenderPatch,
    ScopeId,
    Sentence,
    Shape,
    TurnErrorCode,
)


class Frame(Shape):
    timestamp: int = Field(default_factory=lambda: time.time_ns() // 1_000_000)
    workflow_id: UUID | None = None
    conversation_id: UUID | None = None

    def encode(self) -> str:
        return self.model_dump_json()


class Connected(Frame):
    type: Literal["connected"] = "connected"
    status: Literal["connected"] = "connected"
    message: str
    scope_id: ScopeId | None = Field(default=None, exclude_if=lambda scope_id: scope_id is None)


class MessageFrame(Frame):
    type: Literal["message", "history_message", "message_complete"]
    data: ChatMessage


class Stream(Frame):
    type: Literal["stream"] = "stream"
    message_id: int
    part: int
    content: str
    render: RenderPatch | None = Field(default=None, exclude_if=lambda patch: patch is None)
    joined: JoinedStream | None = Field(default=None, exclude_if=lambda joined: joined is None)


class Progress(Frame):
    type: Literal["progress"] = "progress"
    message_id: int
    part: int
    data: Part


class Activity(Frame):
    type: Literal["activity"] = "activity"
    message_id: int
    activity: ActivityName | None


class WorkflowComplete(Frame):
    type: Literal["workflow_complete"] = "workflow_complete"
    status: Literal["completed", "stopped", "awaiting_approval", "awaiting_answer"]


class Error(Frame):
    type: Literal["error"] = "error"
    status: RefusalCode | TurnErrorCode
    message: Sentence
    reason: ErrorReason | None = None
    client_id: str | None = None
    retry_at: int | None = None


class InfoFrame(Frame):
    type: Literal["conversation_loaded", "info"]
    data: ChatConversationInfo


class HistoryComplete(Frame):
    type: Literal["history_complete"] = "history_complete"
    status: Literal["complete"] = "complete"
    message: str
    before: str | None


class Notice(Frame):
    type: Literal["unlocked", "chat_closed", "pong"]
    status: str
    message: str


ServerFrame = (
    Connected
    | MessageFrame
    | Stream
    | Progress
    | Activity
    | WorkflowComplete
    | Error
    | InfoFrame
    | HistoryComplete
    | Notice
)


def encode(event: events.Event) -> list[str]:
    return [frame.encode() for frame in of(event)]


def of(event: events.Event) -> Iterator[ServerFrame]:
    ids: dict[str, Any] = {"conversation_id": event.conversation_id, "workflow_id": event.workflow_id}
    match event:
        case events.TextAdded():
            yield Stream(
                **ids,
                message_id=event.message_id,
                part=event.index,
                content=event.text,
                render=event.render,
                joined=event.joined,
            )
        case events.PartSet():
            yield Progress(**ids, message_id=event.message_id, part=event.index, data=event.part)
        case events.ActivityChanged():
            yield Activity(**ids, message_id=event.message_id, activity=event.activity)
        case events.MessageSet():
            yield MessageFrame(**ids, type="message", data=event.message)
        case events.TurnOpened():
            yield Connected(**ids, message=_("The answer is under way."), scope_id=event.scope_id)
        case events.AnswerStored():
            yield MessageFrame(**ids, type="message_complete", data=event.message)
        case events.TurnEnded():
            yield WorkflowComplete(**ids, status=event.status)
        case events.TurnFailed():
            yield Error(**ids, **dict(event.error))
        case events.Replay():
            yield InfoFrame(**ids, type="conversation_loaded", data=event.info)
            for message in event.page.results:
                yield MessageFrame(**ids, type="history_message", data=message)
            yield HistoryComplete(**ids, message=_("The conversation is loaded."), before=event.page.next)
        case events.TitleChanged():
            yield InfoFrame(**ids, type="info", data=event.info)
        case events.Deleted(removed=True):
            yield Notice(
                **ids, type="chat_closed", status="removed", message=_("You are no longer in this conversation.")
            )
        case events.Deleted():
            yield Notice(**ids, type="chat_closed", status="deleted", message=_("The conversation was deleted."))
