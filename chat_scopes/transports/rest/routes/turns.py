"""Stopping, steering, retrying and continuing a turn; replying to its calls, and undoing their changes."""

from uuid import UUID

from pydantic import StrictBool

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import branching, decisions, site_data, steering, stopping
from chat_scopes.transports.rest.operations import CONVERSATION, Operations, Started
from chat_scopes.values.shapes import Shape, Stopped

operations = Operations()
route = operations.route


class Stop(Shape):
    reason: str | None = None


class Again(Shape):
    repeat: bool = False


class Choice(Shape):
    model: str | None = None


class Approval(Shape):
    approved: StrictBool
    reason: str | None = None


class Answer(Shape):
    answer: str
    model: str | None = None


@route("POST", CONVERSATION + "stop/")
def stop_turn(user: CheckedUser, conversation_id: UUID, body: Stop) -> Stopped:
    """End the running turn, and keep its partial answer."""
    return Stopped(stopped=stopping.force_unlock(user, conversation_id, reason=body.reason or ""))


@route("POST", CONVERSATION + "steer/", 202)
def steer(user: CheckedUser, conversation_id: UUID, body: Choice) -> Started:
    """End the running turn once no tool call is under way, and answer the queued messages next. 409 if none is."""
    return Started(workflow_id=steering.steer(user, conversation_id, model=body.model))


@route("POST", CONVERSATION + "retry/", 202)
def retry(user: CheckedUser, conversation_id: UUID, query: Again, body: Choice) -> Started:
    """Answer the last prompt again on a new branch, answer what is queued, or go on from the calls of a failed turn."""
    return Started(workflow_id=branching.retry(user, conversation_id, repeat=query.repeat, model=body.model))


@route("POST", CONVERSATION + "continue/", 202)
def continue_answer(user: CheckedUser, conversation_id: UUID, query: Again) -> Started:
    """Write the rest of an unfinished answer."""
    return Started(workflow_id=branching.continue_answer(user, conversation_id, repeat=query.repeat))


@route("POST", CONVERSATION + "approvals/<str:tool_call_id>/", 202)
def decide(user: CheckedUser, conversation_id: UUID, tool_call_id: str, body: Approval) -> Started:
    """Approve or deny a waiting tool call. `workflowId` is null while other calls still wait."""
    return Started(
        workflow_id=decisions.decide(user, conversation_id, tool_call_id, body.approved, reason=body.reason or "")
    )


@route("POST", CONVERSATION + "answers/<str:tool_call_id>/", 202)
def answer_question(user: CheckedUser, conversation_id: UUID, tool_call_id: str, body: Answer) -> Started:
    """Answer a waiting question with any text. `workflowId` is null while other calls still wait."""
    return Started(workflow_id=decisions.answer(user, conversation_id, tool_call_id, body.answer, model=body.model))


@route("POST", CONVERSATION + "changes/<str:tool_call_id>/undo/", 204)
def undo(user: CheckedUser, conversation_id: UUID, tool_call_id: str) -> None:
    """Take back the changes that a call made to the site's data. 409 if that is done or no longer possible."""
    site_data.undo(user, conversation_id, tool_call_id)
