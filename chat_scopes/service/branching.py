"""Turns that start a new branch: a retry and an edit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.policy import limits
from chat_scopes.runtime import runner
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.sending import client_fields, prompt_fields, repeat_of
from chat_scopes.store import branches, locking, turns
from chat_scopes.values.errors import Refused, denied


def retry(user: Any, conversation_id: ConversationId) -> UUID:
    """Answer the last prompt again on a new branch or, with messages queued, answer those."""
    with starting(access.usable(user, conversation_id)) as conversation:
        if conversation.queued:
            return started(turns.answer_queued(conversation))
        prompt = branches.since(conversation, 0).filter(role="user").defer("parts", "text").last()
        if prompt is None or prompt.position is None:
            raise Refused("conflict", _("There is no message to answer."))
        replaced = branches.since(conversation, prompt.position + 1).values_list("pk", flat=True)[0]
        branches.cut(conversation, prompt.position + 1)
        turn = turns.begin(conversation, Turn.Trigger.RETRY, replaces_id=replaced, scheduled=prompt.scheduled)
        branches.link_siblings(conversation, prompt.pk)
        return started(turn)


def edit(
    user: Any, conversation_id: ConversationId, message_id: int, content: str, *, client_id: str | None = None
) -> UUID | None:
    """Answer a new version of an earlier prompt, on a new branch."""
    owned = access.owned(user, conversation_id)
    scope = access.scope_of(owned)
    fields = prompt_fields(content) | client_fields(owned.owner, client_id)
    try:
        limits.check_budget(owned.owner, scope)
        return _branch_off(owned, message_id, fields)
    except (IntegrityError, Refused):
        if repeat := repeat_of(owned, fields):
            return repeat.receipt.message.workflow_id
        raise


def _branch_off(owned: Conversation, message_id: int, fields: dict[str, Any]) -> UUID:
    with starting(owned) as conversation:
        old = Message.objects.filter(conversation=conversation, pk=message_id, role="user").first()
        if old is None:
            raise denied()
        if old.position is None:
            raise Refused("conflict", _("That message is not on the current branch."))
        branches.cut(conversation, old.position)
        turn, _prompt, _answer = turns.answer(conversation, fields)
        branches.link_siblings(conversation, old.parent_id)
        return started(turn)


@contextmanager
def starting(owned: Conversation) -> Iterator[Conversation]:
    """Lock a conversation for a turn that cannot queue."""
    with limits.locked_user(owned.owner_id, spend=1), locking.tracking(locking.lock(owned.pk)) as conversation:
        check_idle(conversation)
        limits.check_running(owned.owner_id)
        yield conversation


def check_idle(conversation: Conversation) -> None:
    if turns.live(conversation):
        raise Refused("conflict", _("An answer is being written. Wait for it, or stop it."))


def started(turn: Turn) -> UUID:
    runner.hand_over(turn)
    return turn.uuid
