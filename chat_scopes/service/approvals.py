"""The owner's decisions on tool calls that wait for approval."""

from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Job, Turn
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.starting import starting
from chat_scopes.store import jobs
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.grants import Cause
from chat_scopes.values.text import storable

MAX_REASON = 2000


def decide(
    user: Any, conversation_id: ConversationId, tool_call_id: UUID | str, approved: bool, *, reason: str = ""
) -> UUID | None:
    """Approve or deny a waiting call. The last decision of an answer starts the turn that acts on them all.

    The model is told the `reason` for a denial.
    """
    if len(reason) > MAX_REASON:
        sentence = _("A reason can have at most %(count)d characters.") % {"count": MAX_REASON}
        raise Refused("too_large", sentence, field="reason")
    with starting(access.owned(user, conversation_id), Cause.APPROVAL if approved else Cause.DENIAL) as start:
        conversation = start.conversation
        waiting = [job for job in jobs.waiting(conversation) if job.message_id == conversation.head_id]
        job = next((job for job in waiting if str(job.uuid) == str(tool_call_id) and job.approved is None), None)
        if job is None:
            raise _undecidable(conversation, tool_call_id)
        job.approved, job.decided_by_id, job.decided_at = approved, conversation.owner_id, timezone.now()
        job.denial_reason = "" if approved else storable(reason).strip()
        job.save(update_fields=["approved", "decided_by", "decided_at", "denial_reason"])
        if approved:
            jobs.show(conversation, [job])
        else:
            jobs.decline(conversation, [job])
        if any(other.approved is None for other in waiting):
            return None
        turn = start.begin(Turn.Trigger.APPROVAL, follows=job.turn).turn
        jobs.assign(conversation, [other for other in waiting if other.approved], turn)
        return turn.uuid


def _undecidable(conversation: Conversation, tool_call_id: UUID | str) -> Refused:
    try:
        known = Job.objects.filter(conversation=conversation, uuid=UUID(str(tool_call_id))).exists()
    except ValueError:
        known = False
    return Refused("conflict", _("This call is not waiting for a decision.")) if known else denied()
