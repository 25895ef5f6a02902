"""Turns that go on from an unfinished answer, where a retry would start over."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.starting import Start, check_idle, starting
from chat_scopes.store import branches
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause

BROKEN = (Turn.Status.FAILED, Turn.Status.INTERRUPTED)


def continue_answer(user: Any, conversation_id: ConversationId) -> UUID:
    """Write the rest of the last answer, if it was cut short, stopped, interrupted or failed."""
    with starting(access.owned(user, conversation_id), Cause.RETRY) as start:
        check_idle(start.conversation)
        last = None if start.conversation.queued else _turn_of(start.conversation.head_id)
        if last is None or not (last.cut_short or last.status in (*BROKEN, Turn.Status.STOPPED)):
            raise Refused("conflict", _("There is no unfinished answer to continue."))
        return start.begin(Turn.Trigger.CONTINUATION, follows=last).turn.uuid


def resume_after_calls(start: Start, prompt: Message, first_answer_id: int) -> UUID | None:
    """If the last try at this prompt broke after it had run tools, go on from there, so that they do not run again."""
    conversation = start.conversation
    last, replaces_id = _turn_of(conversation.head_id), None
    newest = Message.objects.filter(conversation=conversation, role="assistant").only("position").latest("pk")
    if newest.position is None and (retry := _turn_of(newest.pk)) and retry.replaces_id == first_answer_id:
        last, replaces_id = retry, first_answer_id  # A retry that failed, after which the old answer came back.
    if last is None or last.status not in BROKEN or not _ran_tools(conversation, last):
        return None
    if replaces_id:
        tries = Message.objects.filter(conversation=conversation, parent_id=prompt.pk)
        branches.select(conversation, tries.only("pk").latest("pk").pk, (prompt.position or 0) + 1)
    return start.begin(Turn.Trigger.RESUME, follows=last, replaces_id=replaces_id).turn.uuid


def _turn_of(answer_id: int | None) -> Turn | None:
    turns = Turn.objects.filter(messages__pk=answer_id or 0, messages__role="assistant")
    return next(iter(turns.defer("draft", "history")), None)


def _ran_tools(conversation: Conversation, last: Turn) -> bool:
    """Whether any turn since the prompt ran a tool. A call that was interrupted or raised may have had its effect."""
    origin_id = last.origin_id or last.pk
    calls = Job.objects.filter(conversation=conversation, type="tool").exclude(failure__in=("denied", "bad_arguments"))
    return (calls.filter(turn_id=origin_id) | calls.filter(turn__origin_id=origin_id)).exists()
