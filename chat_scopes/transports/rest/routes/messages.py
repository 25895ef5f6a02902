"""Messages: sent, read, withdrawn, edited and rated."""

from typing import Any
from uuid import UUID

from pydantic import StrictBool

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import branching, conversations, feedback, polls, sending
from chat_scopes.service.access import ScopeRef
from chat_scopes.transports.rest.operations import CONVERSATION, SCOPE, Operations, Paging, Started
from chat_scopes.values.shapes import ChatMessage, ClientId, Page, Rating, Shape

operations = Operations()
route = operations.route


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
    to_agent: StrictBool = True
    model: str | None = None


class Accepted(Sent):
    """`workflowId` is the turn that was started, or that the message waits for. `after` is a cursor to poll with."""

    workflow_id: UUID | None
    repeated: bool
    after: str


class Edit(Shape):
    content: str = ""
    files: list[str] | None = None
    client_id: ClientId | None = None
    model: str | None = None


class NewFeedback(Shape):
    rating: Rating
    comment: str | None = None


@route("POST", SCOPE + "messages/", 202)
def send_message(user: CheckedUser, kind: str, scope_id: str, body: NewMessage) -> Accepted:
    """Store a prompt, and start its turn or queue it. Without `conversationId`, it opens a conversation."""
    about = ScopeRef.named(kind, scope_id)
    posted = sending.post(
        user,
        body.content,
        about,
        body.conversation_id,
        body.client_id,
        body.time_zone,
        body.context,
        body.files or (),
        to_agent=body.to_agent,
        model=body.model,
    )
    return Accepted(**vars(posted.receipt), after=polls.name_of_send(posted))


@route("GET", "sent/")
def find_sent(user: CheckedUser, query: SentQuery) -> Sent:
    """The message that was stored under a clientId. 404 if none was."""
    receipt = sending.find_sent(user, query.client_id)
    return Sent(conversation_id=receipt.conversation_id, message=receipt.message)


@route("GET", CONVERSATION + "messages/", paced=True)
def list_messages(user: CheckedUser, conversation_id: UUID, query: Paging) -> Page[ChatMessage]:
    """The latest page of the current branch, oldest first; `next` goes back in time."""
    return conversations.replay(user, conversation_id, before=query.before)


@route("DELETE", CONVERSATION + "messages/<int:message_id>/", 204)
def withdraw_message(user: CheckedUser, conversation_id: UUID, message_id: int) -> None:
    """Take back a queued message."""
    sending.withdraw(user, conversation_id, message_id)


@route("POST", CONVERSATION + "messages/<int:message_id>/edit/", 202)
def edit_message(user: CheckedUser, conversation_id: UUID, message_id: int, body: Edit) -> Started:
    """Answer a new version of a prompt on a new branch."""
    return Started(
        workflow_id=branching.edit(
            user,
            conversation_id,
            message_id,
            body.content,
            client_id=body.client_id,
            files=body.files,
            model=body.model,
        )
    )


@route("POST", CONVERSATION + "messages/<int:message_id>/select/", 204)
def select_message(user: CheckedUser, conversation_id: UUID, message_id: int) -> None:
    """Make this version of a prompt or an answer the current one."""
    conversations.select(user, conversation_id, message_id)


@route("PUT", CONVERSATION + "messages/<int:message_id>/feedback/", 204)
def give_feedback(user: CheckedUser, conversation_id: UUID, message_id: int, body: NewFeedback) -> None:
    """Rate an answer that has ended. This replaces its earlier rating and comment."""
    feedback.rate(user, conversation_id, message_id, body.rating, comment=body.comment or "")


@route("DELETE", CONVERSATION + "messages/<int:message_id>/feedback/", 204)
def remove_feedback(user: CheckedUser, conversation_id: UUID, message_id: int) -> None:
    """Take back an answer's rating and comment."""
    feedback.rate(user, conversation_id, message_id, None)
