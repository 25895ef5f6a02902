"""The owner's decisions on tool calls that wait for approval."""

from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Job, Turn
from chat_scopes.policy import limits
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.branching import started
from chat_scopes.store import jobs, locking, turns
from chat_scopes.values.errors import Refused, denied


def decide(user: Any, conversation_id: ConversationId, tool_call_id: UUID | str, approved: bool) -> UUID | None:
    """Approve or deny a waiting call. The last decision of an answer starts the turn that acts on them all."""
    owned = (access.usable if approved else access.readable)(user, conversation_id)  # No budget stops a denial.
    with limits.locked_user(owned.owner_id), locking.tracking(locking.lock(owned.pk)) as conversation:
        waiting = [job for job in jobs.waiting(conversation) if job.message_id == conversation.head_id]
        job = next((job for job in waiting if str(job.uuid) == str(tool_call_id) and job.approved is None), None)
        if job is None:
            raise _undecidable(conversation, tool_call_id)
        job.approved, job.decided_by, job.decided_at = approved, owned.owner, timezone.now()
        job.save(update_fields=["approved", "decided_by", "decided_at"])
        jobs.show(conversation, [job]) if approved else jobs.decline(conversation, [job])
        if any(other.approved is None for other in waiting):
            return None
        limits.check_running(owned.owner_id)
        turn = turns.carry_on(conversation, job.turn, Turn.Trigger.APPROVAL)
        jobs.hand_on(conversation, [other for other in waiting if other.approved], turn)
        return started(turn)


def _undecidable(conversation: Conversation, tool_call_id: UUID | str) -> Refused:
    try:
        known = Job.objects.filter(conversation=conversation, uuid=UUID(str(tool_call_id))).exists()
    except ValueError:
        known = False
    return Refused("conflict", _("This call is not waiting for a decision.")) if known else denied()
