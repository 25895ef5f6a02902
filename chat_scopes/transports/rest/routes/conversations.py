"""Conversations: listed, read, followed, renamed and deleted."""

from dataclasses import replace
from typing import Literal
from uuid import UUID

from django.http import HttpRequest, StreamingHttpResponse

from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import pacing
from chat_scopes.service import access, conversations, export, inbox, polls
from chat_scopes.transports import frames, sse
from chat_scopes.transports.downloads import export_response
from chat_scopes.transports.frames import ServerFrame
from chat_scopes.transports.rest.operations import CONVERSATION, SCOPE, Operations, Paging, Search
from chat_scopes.values.shapes import ChatConversationInfo, ConversationDetail, InboxEntry, JobInfo, Page, Shape

operations = Operations()
route = operations.route


class InboxQuery(Search):
    kind: str | None = None
    scope_id: str | None = None
    marked: bool = False


class Rename(Shape):
    title: str


class After(Shape):
    after: str | None = None


class Poll(Shape):
    frames: list[ServerFrame]
    after: str
    wait_ms: int


class ExportQuery(Shape):
    format: Literal["markdown", "json"] = "markdown"


@route("GET", "conversations/", paced=True)
def list_inbox(user: CheckedUser, query: InboxQuery) -> Page[InboxEntry]:
    """The user's conversations about all objects, newest first. `q` searches what they show."""
    return inbox.entries(
        user, query=query.q, kind=query.kind, scope_id=query.scope_id, marked=query.marked, before=query.before
    )


@route("GET", SCOPE + "conversations/", paced=True)
def list_conversations(user: CheckedUser, kind: str, scope_id: str, query: Search) -> Page[ChatConversationInfo]:
    """The user's conversations about one object, newest first. `q` searches what they show."""
    return inbox.about(user, kind, scope_id, query=query.q, before=query.before)


@route("POST", CONVERSATION + "read/", 204)
def mark_read(user: CheckedUser, conversation_id: UUID) -> None:
    """Take off the mark that an ended answer left."""
    inbox.mark_read(user, conversation_id)


@route("GET", CONVERSATION)
def get_conversation(user: CheckedUser, conversation_id: UUID) -> ConversationDetail:
    """One conversation."""
    return conversations.describe(user, conversation_id)


@route("PATCH", CONVERSATION)
def rename_conversation(user: CheckedUser, conversation_id: UUID, body: Rename) -> ConversationDetail:
    """Set the title."""
    return conversations.rename(user, conversation_id, body.title)


@route("DELETE", CONVERSATION, 204)
def delete_conversation(user: CheckedUser, conversation_id: UUID) -> None:
    """Stop a running turn and delete the conversation."""
    conversations.delete(user, conversation_id)


@route("POST", CONVERSATION + "clear/", 204)
def clear_conversation(user: CheckedUser, conversation_id: UUID) -> None:
    """Stop a running turn and empty the conversation."""
    conversations.clear(user, conversation_id)


@route("GET", CONVERSATION + "activity/", paced=True)
def list_activity(user: CheckedUser, conversation_id: UUID, query: Paging) -> Page[JobInfo]:
    """Model requests and tool calls, newest first, 100 a page."""
    return conversations.activity(user, conversation_id, before=query.before)


@route("GET", CONVERSATION + "events/", paced=True)
def follow_conversation(
    user: CheckedUser, conversation_id: UUID, request: HttpRequest, query: After
) -> sse.EventStream:
    """The socket's frames as server-sent events: a replay or what came `after` a send, and then each change."""
    with sse.Follower(request, user) as follower:
        conversation = access.readable(user, conversation_id)
        place = polls.place_named(conversation, query.after)
        return follower.stream(conversation, place.cursor if place and not place.turn else None, sse.socket_frames)


@route("GET", CONVERSATION + "poll/")
def poll_conversation(user: CheckedUser, conversation_id: UUID, query: After) -> Poll:
    """The socket's frames since the cursor `after`, or a replay, at once. Ask again after `waitMs`."""
    polled = polls.poll(user, conversation_id, query.after)
    found = [frame for event in polled.events for frame in frames.of(event)]
    return Poll(frames=found, after=polled.after, wait_ms=polled.wait_ms)


@route("GET", CONVERSATION + "export/", paced=True)
def export_conversation(
    user: CheckedUser, conversation_id: UUID, request: HttpRequest, query: ExportQuery
) -> StreamingHttpResponse:
    """The current branch as a Markdown or JSON file."""
    file = export.export(user, conversation_id, query.format)
    pieces = pacing.page_by_page(user.user.pk, file.pieces, export.ROWS)
    return export_response(request, replace(file, pieces=pieces))
