"""The shapes of all that is sent to clients. Data without a field here, such as instructions, cannot be sent."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar
from uuid import UUID

from django.urls import get_script_prefix
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SkipValidation,
    StrictBool,
    StrictInt,
    StrictStr,
    model_validator,
    with_config,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from chat_scopes.values.context import CutReason, Provenance
from chat_scopes.values.error_texts import translate
from chat_scopes.values.file_contents import FileNotice
from chat_scopes.values.row_changes import ChangeState, ShownChange
from chat_scopes.values.text import storable

T = TypeVar("T")


def epoch_ms(value: Any) -> Any:
    return int(value.timestamp() * 1000) if isinstance(value, datetime) else value


def wire_id(key: Any) -> int | str:
    """A primary key as a JSON value. JavaScript rounds integers past 2^53, so those become strings."""
    return key if isinstance(key, int) and abs(key) <= 2**53 else str(key)


Time = Annotated[int, BeforeValidator(epoch_ms)]
ScopeId = Annotated[int | str, BeforeValidator(wire_id)]
Label = Annotated[str, BeforeValidator(lambda value: storable(str(value)))]
ClientId = Annotated[str, Field(max_length=64)]
MessageStatus = Literal[
    "queued", "streaming", "complete", "stopped", "failed", "interrupted", "awaiting_approval", "awaiting_answer"
]
JobState = Literal["running", "done", "failed", "interrupted", "awaiting_approval", "awaiting_answer", "denied"]
# The states in which a turn, its answer or a tool call waits for the user.
WAITING = ("awaiting_approval", "awaiting_answer")
Failure = Literal["timeout", "bad_arguments", "denied", "interrupted", "error"]
ErrorReason = Literal["rate_limited", "overloaded", "unreachable", "misconfigured", "too_long", "refused", "error"]
ActivityName = Literal["thinking", "waiting"]
RunStatus = Literal[
    "queued", "running", "completed", "stopped", "failed", "interrupted", "awaiting_approval", "awaiting_answer"
]
Rating = Literal["up", "down"]
Role = Literal["owner", "writer", "reader"]
InvitedRole = Literal["writer", "reader"]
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
    time_zone: str | None = None
    files: list[str] | None = None
    context: dict[str, Any] | None = None
    to_agent: StrictBool = True
    model: str | None = None

    @model_validator(mode="after")
    def has_content(self) -> "ScopedChatMessage":
        if self.type == "message" and not (self.content or "").strip() and not self.files:
            raise ValueError("a message needs content that is not blank, or files")
        return self


class ChatScopeInfo(Shape):
    id: ScopeId
    title: Label
    subtitle: Label | None = None
    description: Label | None = None
    status: Label | None = None
    last_updated: Time | None = None
    access_mode: Label | None = None


class ModelInfo(Shape):
    name: str
    label: Label


class ScopeDetail(ChatScopeInfo):
    url: Label | None
    starters: list[Label]
    models: list[ModelInfo]  # The first is the default.


class Person(Shape):
    """`id` is the username."""

    id: Label
    name: Label

    @classmethod
    def of(cls, user: Any) -> "Person":
        full_name = user.get_full_name() if hasattr(user, "get_full_name") else ""
        return cls(id=user.get_username(), name=full_name or user.get_username())


class MemberInfo(Person):
    role: Role


class ChatConversationInfo(Shape):
    id: int
    conversation_id: UUID
    title: str | None
    owner: Label
    last_updated: Time


class HandOverInfo(Shape):
    requested_by: Person
    requested_at: Time
    reason: str


class ConversationDetail(ChatConversationInfo):
    """`role` is the reader's own. It is `shared` if it has members, and `shareable` if its kind has `SHARE_WITH`."""

    kind: str
    scope_id: ScopeId
    role: Role
    shared: bool
    shareable: bool
    model: str | None  # The reader's last choice, if it is still offered to them.
    agent_paused: bool = False
    taken_by: Person | None = None  # Who answers in the agent's place. While it is paused, None is "nobody yet".
    can_take: bool = False
    hand_over: HandOverInfo | None = None  # For whoever asked, took it, or can take it.


class InboxEntry(ConversationDetail):
    """It has no `role` for a user who may take it over and has yet to."""

    role: Role | None  # type: ignore[assignment]
    model: str | None = Field(default=None, exclude=True)  # It would take a call of `MODELS` for each entry.
    scope_title: Label
    unread: bool
    waiting: bool
    snippet: str | None
    message_id: int | None


@with_config(json_schema_extra={"required": ["text"]})
class JoinedText(TypedDict):
    """The text that a continuation goes on from, together with its own. It is shown in place of both."""

    text: str
    html: NotRequired[str]
    blocks: NotRequired[list[str]]
    upto: NotRequired[int]


@with_config(json_schema_extra={"required": ["type", "text"]})
class TextPart(TypedDict):
    type: Literal["text"]
    text: str
    html: NotRequired[str]
    blocks: NotRequired[list[str]]
    upto: NotRequired[int]
    joined: NotRequired[JoinedText]


def _without_optional_keys(schema: dict[str, Any]) -> None:
    optional: tuple[str, ...] = (
        "shortened",
        "denialReason",
        "isQuestion",
        "changes",
        "changeState",
        "undoable",
        "withheld",
    )
    optional += ("approvers", "decidedBy", "approvalReason")
    schema["required"] = [key for key in schema["required"] if key not in optional]


@with_config(json_schema_extra=_without_optional_keys)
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
    shortened: NotRequired[bool]
    denialReason: NotRequired[str]
    isQuestion: NotRequired[bool]
    # The call is another member's, so its input, output, changes and card are null.
    withheld: NotRequired[bool]
    # These three are for a call with `APPROVERS`. It has `approvers` while it waits, and an empty list afterwards.
    # People are stored as their keys, and `store.transcript` puts their names in.
    approvers: NotRequired[list[Person]]
    decidedBy: NotRequired[Person | None]
    approvalReason: NotRequired[str]
    # These three are for a call that changes the site's data.
    changes: NotRequired[list[ShownChange] | None]
    changeState: NotRequired[ChangeState]
    undoable: NotRequired[bool]
    # This is for the call's card, and is never sent.
    metadata: NotRequired[Annotated[Any, Field(exclude=True)]]
    # These two are never stored. `rendering.cards` adds them for each reader.
    label: NotRequired[Annotated[str | None, Field(default=None)]]
    html: NotRequired[Annotated[str | None, Field(default=None)]]


class SourcePart(TypedDict):
    type: Literal["source"]
    url: str
    title: str
    provenance: Provenance


# Readers share what was read for them, so the prefix under which a reader reaches the site is added as it is encoded.
SitePath = Annotated[str, PlainSerializer(lambda path: path and get_script_prefix().rstrip("/") + path, str)]


@with_config(json_schema_extra={"required": ["type", "id", "name", "mediaType", "size", "url"]})
class FilePart(TypedDict):
    """Only an image has a width, a height and a thumbnail. `notice` says what the model did not get of the file."""

    type: Literal["file"]
    id: str
    name: str
    mediaType: str
    size: int
    url: SitePath
    width: NotRequired[int]
    height: NotRequired[int]
    thumbnailUrl: NotRequired[SitePath]
    notice: NotRequired[FileNotice]
    encoding: NotRequired[str]  # Of a text, if it had to be guessed.


class FileInfo(Shape):
    id: str
    name: str
    media_type: str
    size: int
    url: SitePath
    width: int | None = Field(default=None, exclude_if=lambda value: value is None)
    height: int | None = Field(default=None, exclude_if=lambda value: value is None)
    thumbnail_url: SitePath | None = Field(default=None, exclude_if=lambda value: value is None)


Part = Annotated[TextPart | ToolPart | SourcePart | FilePart, Field(discriminator="type")]


class RenderPatch(TypedDict):
    start: int
    keep: int
    blocks: list[str]
    upto: int


class JoinedStream(TypedDict):
    """Like a stream frame's own `content` and `render`, for the part's `joined` text."""

    content: str
    render: RenderPatch | None


# Readers share the shapes that were read for them, so an `ErrorText` is kept as one, and translated as it is encoded.
Sentence = Annotated[SkipValidation[str], PlainSerializer(translate)]


class TurnError(Shape):
    status: TurnErrorCode
    message: Sentence
    reason: ErrorReason = "error"
    retry_at: Time | None = None

    @property
    def translated(self) -> str:
        return translate(self.message)


class Feedback(Shape):
    rating: Rating
    comment: str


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
    cut_short: CutReason | None = None
    continues: bool = False
    steered: bool = False  # It was stopped to give way to the next prompt.
    model: str | None = None  # Of an answer: the name in `MODELS`.
    activity: ActivityName | None = None
    summarised_through: int | None = None
    left_out: bool = False
    feedback: Feedback | None = None
    author: Person | None = None  # Of a user's message.
    actor: Person | None = None  # Of an answer: whose turn it is.
    own: bool = False  # Whether that person is the reader.
    to_agent: bool = True
    context: dict[str, Any] | None = None  # Of a prompt, for its author: what the host's page sent with it.
    # These two are for `values.privacy`, and are never sent: that person's key, and each member's rating by theirs.
    user_id: Any = Field(default=None, exclude=True, repr=False)
    ratings: dict[Any, Feedback] = Field(default={}, exclude=True, repr=False)

    @property
    def text(self) -> str:
        return text_of(self.parts)


class WaitingCall(Shape):
    """A call as its approver sees it. If they may not see all that it changes, it is withheld and cannot be decided."""

    conversation_id: UUID
    kind: str
    scope_id: ScopeId
    scope_title: Label
    scope_url: Label | None
    requested_by: Person
    requested_at: Time
    can_decide: bool
    call: ToolPart


class JobInfo(Shape):
    job_id: UUID
    workflow_id: UUID
    type: Literal["model", "tool", "title", "summary"]
    name: str
    state: JobState
    failure: Failure | None
    attempts: int
    approved: bool | None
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
    hold_reason: str | None
    revision: str


class OwnTask(Shape):
    """A row of the list of all a user's tasks. Of a task whose scope is lost, only `id` is told."""

    id: UUID
    scope_title: Label | None
    task: TaskInfo | None


class SchedulePreview(Shape):
    time_zone: str
    schedule: str
    next_runs: list[Time]


class TaskRun(Shape):
    message_id: int
    workflow_id: UUID | None
    status: RunStatus
    created_at: Time


class Stopped(Shape):
    """`stopped` is false if no turn was running."""

    stopped: bool


class Page(Shape, Generic[T]):
    """`next` is a cursor in the service and a URL in the REST API."""

    results: list[T]
    next: str | None


def text_of(parts: list[Part]) -> str:
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text")
