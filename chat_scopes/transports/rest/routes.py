"""The routes. Each hands its values to the service and holds no rule."""

from typing import Annotated, Any, Literal
from uuid import UUID

from django.http import FileResponse, HttpRequest, StreamingHttpResponse
from django.middleware.csrf import get_token
from pydantic import Field, StrictBool, StrictInt

from chat_scopes.conf import conf
from chat_scopes.policy.scopes import all_kinds, get_kind
from chat_scopes.policy.users import Fresh
from chat_scopes.service import (
    access,
    approvals,
    branching,
    conversations,
    export,
    feedback,
    files,
    inbox,
    lists,
    resuming,
    schedules,
    sending,
    stopping,
    withdrawing,
)
from chat_scopes.service.access import ScopeRef
from chat_scopes.store.changes import cursor_at
from chat_scopes.transports import sse
from chat_scopes.transports.exports import export_response
from chat_scopes.transports.frontends import routes as frontends
from chat_scopes.transports.rest.downloads import file_response
from chat_scopes.transports.rest.endpoint import Operations, Upload
from chat_scopes.values.shapes import (
    ChatConversationInfo,
    ChatMessage,
    ChatScopeInfo,
    ClientId,
    ConversationDetail,
    FileInfo,
    InboxEntry,
    JobInfo,
    Label,
    OwnTask,
    Page,
    Rating,
    SchedulePreview,
    ScopeDetail,
    Shape,
    Stopped,
    TaskInfo,
    TaskRun,
)

operations = Operations(frontends.operations)  # First, since the route of one object would match theirs too.
route = operations.route

CONVERSATION = "conversations/<uuid:conversation_id>/"
TASK = "tasks/<uuid:task_id>/"


class Paging(Shape):
    before: str | None = None


class Search(Paging):
    q: str = ""


class InboxQuery(Search):
    kind: str | None = None
    scope_id: str | None = None
    marked: bool = False


class KindInfo(Shape):
    kind: str
    label: str
    attachments: bool


class Session(Shape):
    user: Label
    csrf_token: str
    max_message_characters: int
    max_file_bytes: int
    max_files_per_message: int
    kinds: list[KindInfo]


class SentQuery(Shape):
    client_id: ClientId


class Sent(Shape):
    conversation_id: UUID
    message: ChatMessage


class NewMessage(Shape):
    content: str = ""
    conversation_id: UUID | None = None
    client_id: ClientId | None = None
    time_zone: str | None = None
    context: dict[str, Any] | None = None
    files: list[str] | None = None


class Accepted(Sent):
    """`workflowId` is the turn that was started, or that the message waits for. `after` is for the events route."""

    workflow_id: UUID | None
    repeated: bool
    after: str


class Stop(Shape):
    reason: str | None = None


class EventsQuery(Shape):
    after: Annotated[str, Field(pattern=r"^[0-9]{1,18}\.[0-9]{1,9}$")] | None = None


class Rename(Shape):
    title: str


class Edit(Shape):
    content: str = ""
    files: list[str] | None = None
    client_id: ClientId | None = None


class Decision(Shape):
    approved: StrictBool
    reason: str | None = None


class Answer(Shape):
    answer: str


class NewFeedback(Shape):
    rating: Rating
    comment: str | None = None


class Started(Shape):
    workflow_id: UUID | None


class ExportQuery(Shape):
    format: Literal["markdown", "json"] = "markdown"


class FileQuery(Shape):
    thumbnail: bool = False


class TaskChanges(Shape):
    prompt: str | None = None
    time_zone: str | None = None
    cron: str | None = None
    run_at: StrictInt | str | None = None
    paused: StrictBool | None = None
    revision: str | None = None


class ScheduleQuery(Shape):
    cron: str | None = None
    run_at: str | None = None
    time_zone: str | None = None


@route("GET", "session/")
def get_session(user: Fresh, request: HttpRequest) -> Session:
    """Who is signed in, and what a client needs before it opens a socket."""
    return Session(
        user=user.user.get_username(),
        csrf_token=get_token(request),
        max_message_characters=conf().MAX_MESSAGE_CHARACTERS,
        max_file_bytes=conf().MAX_FILE_BYTES,
        max_files_per_message=conf().MAX_FILES_PER_MESSAGE,
        kinds=[
            KindInfo(kind=kind.name, label=kind.label, attachments=kind.settings.ATTACHMENTS) for kind in all_kinds()
        ],
    )


@route("GET", "sent/")
def find_sent(user: Fresh, query: SentQuery) -> Sent:
    """The message that was stored under a clientId. 404 if none was."""
    receipt = sending.find_sent(user, query.client_id)
    return Sent(conversation_id=receipt.conversation_id, message=receipt.message)


@route("GET", "conversations/", paced=True)
def list_inbox(user: Fresh, query: InboxQuery) -> Page[InboxEntry]:
    """The user's conversations about all objects, newest first. `q` searches titles and text."""
    return inbox.entries(
        user, query=query.q, kind=query.kind, scope_id=query.scope_id, marked=query.marked, before=query.before
    )


@route("POST", CONVERSATION + "read/", 204)
def mark_read(user: Fresh, conversation_id: UUID) -> None:
    """Take off the mark that an ended answer left."""
    inbox.mark_read(user, conversation_id)


@route("GET", CONVERSATION)
def get_conversation(user: Fresh, conversation_id: UUID) -> ConversationDetail:
    """One conversation."""
    return conversations.describe(user, conversation_id)


@route("PATCH", CONVERSATION)
def rename_conversation(user: Fresh, conversation_id: UUID, body: Rename) -> ConversationDetail:
    """Set the title."""
    return conversations.rename(user, conversation_id, body.title)


@route("DELETE", CONVERSATION, 204)
def delete_conversation(user: Fresh, conversation_id: UUID) -> None:
    """Stop a running turn and delete the conversation."""
    conversations.delete(user, conversation_id)


@route("POST", CONVERSATION + "clear/", 204)
def clear_conversation(user: Fresh, conversation_id: UUID) -> None:
    """Stop a running turn and empty the conversation."""
    conversations.clear(user, conversation_id)


@route("GET", CONVERSATION + "messages/", paced=True)
def list_messages(user: Fresh, conversation_id: UUID, query: Paging) -> Page[ChatMessage]:
    """The latest page of the current branch, oldest first; `next` goes back in time."""
    return conversations.replay(user, conversation_id, before=query.before)


@route("DELETE", CONVERSATION + "messages/<int:message_id>/", 204)
def withdraw_message(user: Fresh, conversation_id: UUID, message_id: int) -> None:
    """Take back a queued message."""
    withdrawing.withdraw(user, conversation_id, message_id)


@route("POST", CONVERSATION + "messages/<int:message_id>/edit/", 202)
def edit_message(user: Fresh, conversation_id: UUID, message_id: int, body: Edit) -> Started:
    """Answer a new version of a prompt on a new branch."""
    return Started(
        workflow_id=branching.edit(
            user, conversation_id, message_id, body.content, client_id=body.client_id, files=body.files
        )
    )


@route("POST", CONVERSATION + "messages/<int:message_id>/select/", 204)
def select_message(user: Fresh, conversation_id: UUID, message_id: int) -> None:
    """Make this version of a prompt or an answer the current one."""
    conversations.select(user, conversation_id, message_id)


@route("PUT", CONVERSATION + "messages/<int:message_id>/feedback/", 204)
def give_feedback(user: Fresh, conversation_id: UUID, message_id: int, body: NewFeedback) -> None:
    """Rate an answer that has ended. This replaces its earlier rating and comment."""
    feedback.rate(user, conversation_id, message_id, body.rating, comment=body.comment or "")


@route("DELETE", CONVERSATION + "messages/<int:message_id>/feedback/", 204)
def remove_feedback(user: Fresh, conversation_id: UUID, message_id: int) -> None:
    """Take back an answer's rating and comment."""
    feedback.rate(user, conversation_id, message_id, None)


@route("GET", CONVERSATION + "activity/", paced=True)
def list_activity(user: Fresh, conversation_id: UUID, query: Paging) -> Page[JobInfo]:
    """Model requests and tool calls, newest first, 100 a page."""
    return conversations.activity(user, conversation_id, before=query.before)


@route("GET", CONVERSATION + "events/", paced=True)
def follow_conversation(
    user: Fresh, conversation_id: UUID, request: HttpRequest, query: EventsQuery
) -> sse.EventStream:
    """The socket's frames as server-sent events: a replay or what came `after` a send, and then each change."""
    streaming = sse.check(request, user)
    conversation, cursor = access.readable(user, conversation_id), None
    if query.after:
        cursor = cursor_at(conversation, *map(int, query.after.split(".")))
    return sse.EventStream(streaming, conversation, cursor, sse.socket_frames)


@route("POST", CONVERSATION + "stop/")
def stop_turn(user: Fresh, conversation_id: UUID, body: Stop) -> Stopped:
    """End the running turn, and keep its partial answer."""
    return Stopped(stopped=stopping.force_unlock(user, conversation_id, reason=body.reason or ""))


@route("POST", CONVERSATION + "retry/", 202)
def retry(user: Fresh, conversation_id: UUID) -> Started:
    """Answer the last prompt again on a new branch, answer what is queued, or go on from the calls of a failed turn."""
    return Started(workflow_id=branching.retry(user, conversation_id))


@route("POST", CONVERSATION + "continue/", 202)
def continue_answer(user: Fresh, conversation_id: UUID) -> Started:
    """Write the rest of an unfinished answer."""
    return Started(workflow_id=resuming.continue_answer(user, conversation_id))


@route("POST", CONVERSATION + "approvals/<str:tool_call_id>/", 202)
def decide(user: Fresh, conversation_id: UUID, tool_call_id: str, body: Decision) -> Started:
    """Approve or deny a waiting tool call. `workflowId` is null while other calls still wait."""
    return Started(
        workflow_id=approvals.decide(user, conversation_id, tool_call_id, body.approved, reason=body.reason or "")
    )


@route("POST", CONVERSATION + "answers/<str:tool_call_id>/", 202)
def answer_question(user: Fresh, conversation_id: UUID, tool_call_id: str, body: Answer) -> Started:
    """Answer a waiting question with any text. `workflowId` is null while other calls still wait."""
    return Started(workflow_id=approvals.answer(user, conversation_id, tool_call_id, body.answer))


@route("GET", CONVERSATION + "export/", paced=True)
def export_conversation(
    user: Fresh, conversation_id: UUID, request: HttpRequest, query: ExportQuery
) -> StreamingHttpResponse:
    """The current branch as a Markdown or JSON file."""
    return export_response(request, export.export(user, conversation_id, query.format))


@route("GET", CONVERSATION + "tasks/")
def list_tasks(user: Fresh, conversation_id: UUID, query: Paging) -> Page[TaskInfo]:
    """The conversation's scheduled tasks, newest first."""
    return schedules.list_tasks(user, conversation_id, before=query.before)


@route("GET", CONVERSATION + "schedule/")
def preview_schedule(user: Fresh, conversation_id: UUID, query: ScheduleQuery) -> SchedulePreview:
    """A schedule in words, with its zone and next runs. Nothing is stored."""
    return schedules.preview(user, conversation_id, query.cron, query.run_at, query.time_zone)


@route("GET", "tasks/")
def list_own_tasks(user: Fresh, query: Paging) -> Page[OwnTask]:
    """The scheduled tasks of all the user's conversations, newest first."""
    return schedules.list_own_tasks(user, before=query.before)


@route("GET", TASK)
def get_task(user: Fresh, task_id: UUID) -> TaskInfo:
    """One scheduled task."""
    return schedules.get_task(user, task_id)


@route("PATCH", TASK)
def update_task(user: Fresh, task_id: UUID, body: TaskChanges) -> TaskInfo:
    """Change, pause or resume a task. A `cron` replaces a `runAt`, and the reverse."""
    changes: dict[str, Any] = body.model_dump(by_alias=False, exclude_none=True)
    return schedules.update_task(user, task_id, **changes)


@route("DELETE", TASK, 204)
def delete_task(user: Fresh, task_id: UUID) -> None:
    """Delete a task."""
    schedules.delete_task(user, task_id)


@route("POST", TASK + "run/", 202)
def run_task(user: Fresh, task_id: UUID) -> Started:
    """Run a task now. 409 while its last run is under way, or a call waits for the user."""
    return Started(workflow_id=schedules.run_task(user, task_id))


@route("GET", TASK + "runs/")
def list_task_runs(user: Fresh, task_id: UUID, query: Paging) -> Page[TaskRun]:
    """A task's past runs, newest first."""
    return schedules.task_runs(user, task_id, before=query.before)


@route("GET", "files/<uuid:file_id>/")
def download_file(user: Fresh, file_id: UUID, request: HttpRequest, query: FileQuery) -> FileResponse:
    """A file's bytes, or an image's thumbnail. Only raster images are served inline."""
    return file_response(request, files.download(user, file_id, thumbnail=query.thumbnail))


@route("DELETE", "files/<uuid:file_id>/", 204)
def discard_file(user: Fresh, file_id: UUID) -> None:
    """Delete an upload that was not sent."""
    files.discard(user, file_id)


@route("POST", "<slug:kind>/scopes/<path:scope_id>/files/", 201)
def upload_file(user: Fresh, kind: str, scope_id: str, upload: Upload) -> FileInfo:
    """Check and store a file. A prompt about this object can then name its id."""
    return files.receive(user, ScopeRef(kind, get_kind(kind).key(scope_id)), upload.name, upload.content)


@route("GET", "<slug:kind>/scopes/")
def list_scopes(user: Fresh, kind: str, query: Search) -> Page[ChatScopeInfo]:
    """The objects of a kind that the user may reach."""
    return lists.scopes(user, kind, query=query.q, before=query.before)


@route("POST", "<slug:kind>/scopes/<path:scope_id>/messages/", 202)
def send_message(user: Fresh, kind: str, scope_id: str, body: NewMessage) -> Accepted:
    """Store a prompt, and start its turn or queue it. Without `conversationId`, it opens a conversation."""
    about = ScopeRef(kind, get_kind(kind).key(scope_id))
    posted = sending.post(
        user, body.content, about, body.conversation_id, body.client_id, body.time_zone, body.context, body.files or ()
    )
    return Accepted(**vars(posted.receipt), after=f"{posted.cursor.version}.{posted.cursor.epoch}")


@route("GET", "<slug:kind>/scopes/<path:scope_id>/conversations/", paced=True)
def list_conversations(user: Fresh, kind: str, scope_id: str, query: Search) -> Page[ChatConversationInfo]:
    """The user's conversations about one object, newest first. `q` searches titles and text."""
    return inbox.about(user, kind, scope_id, query=query.q, before=query.before)


@route("GET", "<slug:kind>/scopes/<path:scope_id>/")
def get_scope(user: Fresh, kind: str, scope_id: str) -> ScopeDetail:
    """One object, with the address of its own page."""
    return lists.scope(user, kind, scope_id)
