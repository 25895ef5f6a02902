"""Whose turn is next, where several authors have queued prompts. Each function takes a locked conversation."""

from collections.abc import Mapping
from typing import Any

from chat_scopes.models import Conversation, Job, Message, Task, Turn
from chat_scopes.store import branches, jobs, turns
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Grant
from chat_scopes.values.shapes import WAITING

# By the user's key: their grant, the refusal if they may no longer write here, or None if `ACCESS` has failed.
Admissions = Mapping[Any, Grant | Refused | None]


class NotYetAsked(Exception):
    """Nothing was stored. Ask the policy about these users, which cannot be done under a lock, and try again."""

    def __init__(self, user_ids: set[Any]) -> None:
        self.user_ids = user_ids


def has_others(conversation: Conversation, user_id: Any) -> bool:
    """Whether anyone else has a prompt in the queue."""
    may_have = conversation.team_version and conversation.queued
    return bool(may_have and branches.queued(conversation).exclude(author=user_id).exists())


def has_other_context(conversation: Conversation, page: dict[str, Any] | None) -> bool:
    """Whether a prompt in the queue came with another context from the host's page."""
    pages = branches.queued(conversation).values_list("page", flat=True) if conversation.queued else ()
    return any((queued or {}) != (page or {}) for queued in pages)


def waits_for_another(conversation: Conversation, user_id: Any) -> bool:
    """Whether the last answer has a call that waits, and is someone else's."""
    if not (conversation.team_version and conversation.may_have_waiting_calls):
        return False
    last = Job.objects.filter(conversation=conversation, message_id=branches.last_taken_id(conversation) or 0)
    return last.filter(state__in=WAITING).exclude(turn__actor=user_id).exists()


def dismiss_the_refused(conversation: Conversation, admissions: Admissions) -> None:
    """Nobody's queue may wait for a member who can no longer write. Raises `NotYetAsked`."""
    if not conversation.team_version:
        return
    in_line = {*_authors(conversation), *(call.turn.actor_id for call in jobs.waiting(conversation))}
    if unasked := in_line - admissions.keys():
        raise NotYetAsked(unasked)
    for user_id in in_line:
        if isinstance(admissions[user_id], Refused):
            dismiss(conversation, user_id)


def dismiss(conversation: Conversation, user_id: Any) -> bool:
    """Skip a user's queued prompts, pause their tasks and decline their calls. Returns whether a call was waiting.

    A skipped prompt stays in sight, as a note that the model is not given.
    """
    queued = Message.objects.filter(conversation=conversation, author=user_id, status="queued")
    conversation.queued -= queued.filter(position__isnull=False).count()
    if queued.update(status="stopped", is_note=True, version=conversation.version):
        conversation.may_have_notes = True
        turns.call_off_steering(conversation)
    tasks = Task.objects.filter(conversation=conversation, owner=user_id, due_at__isnull=False)
    tasks.update(paused=True, pause_reason=ErrorText("task_lost_role"), due_at=None)
    calls = [call for call in jobs.waiting(conversation) if call.turn.actor_id == user_id]
    jobs.decline(conversation, calls)
    return bool(calls)


def begin_next(conversation: Conversation, admissions: Admissions) -> Turn | None:
    """Begin a pending turn for the author of the first queued prompt, if they have a grant."""
    author_id = _authors(conversation)[0] if conversation.team_version else conversation.owner_id
    if isinstance(grant := admissions.get(author_id), Grant) and not conversation.agent_paused:
        return turns.begin_turn(conversation, grant, Turn.Trigger.MESSAGE, claim=False).turn
    return None


def _authors(conversation: Conversation) -> list[Any]:
    return list(branches.queued(conversation).values_list("author_id", flat=True)) if conversation.queued else []
