"""The frames that the server sends on a socket."""

import time
from typing import Literal
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict

from chat_scopes.values.errors import RefusalCode
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Part, ScopeId, Shape, TurnErrorCode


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
    scope_id: ScopeId


class MessageFrame(Frame):
    type: Literal["message", "history_message", "message_complete"]
    data: ChatMessage


class RenderPatch(TypedDict):
    start: int
    keep: int
    blocks: list[str]
    upto: int


class Stream(Frame):
    type: Literal["stream"] = "stream"
    message_id: int
    part: int
    content: str
    render: RenderPatch | None = Field(default=None, exclude_if=lambda patch: patch is None)


class Progress(Frame):
    type: Literal["progress"] = "progress"
    message_id: int
    part: int
    data: Part


class WorkflowComplete(Frame):
    type: Literal["workflow_complete"] = "workflow_complete"
    status: Literal["completed", "stopped", "awaiting_approval"]


class Error(Frame):
    type: Literal["error"] = "error"
    status: RefusalCode | TurnErrorCode
    message: str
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
    Connected | MessageFrame | Stream | Progress | WorkflowComplete | Error | InfoFrame | HistoryComplete | Notice
)
