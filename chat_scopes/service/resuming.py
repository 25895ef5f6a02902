"""Turns that go on from an unfinished answer, where a retry would start over."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Turn
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.starting import Start, check_idle, starting
from chat_scopes.store import branches, effects
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause

BROKEN = (Turn.Status.FAILED, Turn.Status.INTERRUPTED)


def continue_answer(user: Any, conversation_id: ConversationId, *, repeat: bool = False) -> UUID:
    """Write the rest of the last answer, if it was cut short, stopped, interrupted or failed. The queue follows it.

    An agent that cannot resume past its tool calls is refused as `would_repeat`, unless `repeat` allows them again.
    """
    with starting(access.owned(user, conversation_id), Cause.RETRY) as start:
        conversation = start.conversation
        check_idle(conversation)
        last = _last_turn(conversation)
        unfinished = last and (last.cut_short or last.status in (*BROKEN, Turn.Status.STOPPED))
        # If the first queued prompt has other versions, the conversation has gone on from this answer before.
        if not (last and unfinished) or any(branches.queued(conversation).values_list("siblings", flat=True)[:1]):
            raise Refused("conflict", _("There is no unfinished answer to continue."))
        return _carry_on(start, last, Turn.Trigger.CONTINUATION, repeat=repeat)


def resume_after_calls(start: Start, position: int, *, repeat: bool) -> UUID | None:
    """If the answers from this position on ran tools and then broke, go on from there, so that none runs again."""
    last = _last_turn(start.conversation)
    if last and last.status in BROKEN and effects.acted_since(start.conversation, position):
        return _carry_on(start, last, Turn.Trigger.RESUME, repeat=repeat)
    return None


def _carry_on(start: Start, last: Turn, trigger: Turn.Trigger, *, repeat: bool) -> UUID:
    if not repeat and effects.would_repeat_calls(start.conversation):
        sentence = _("This agent cannot pick up where it stopped, so it may do again what its tools have already done.")
        raise Refused("would_repeat", sentence)
    return start.begin(trigger, follows=last).turn.uuid


def _last_turn(conversation: Conversation) -> Turn | None:
    found = Turn.objects.filter(messages__pk=branches.last_taken_id(conversation) or 0, messages__role="assistant")
    return next(iter(found.defer("draft", "history")), None)
