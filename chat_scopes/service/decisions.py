"""A user's replies to what waits for them: a decision on a tool call, or an answer to a question."""

import logging
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Job, Turn
from chat_scopes.policy import users
from chat_scopes.service import approvers
from chat_scopes.service.access import ConversationId
from chat_scopes.service.starting import Start, starting, starting_in
from chat_scopes.store import branches, database, jobs
from chat_scopes.values.errors import Refused, denied, forbidden
from chat_scopes.values.grants import Cause
from chat_scopes.values.shapes import Person
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")

MAX_REASON = 2000


def decide(
    user: Any, conversation_id: ConversationId, tool_call_id: UUID | str, approved: bool, *, reason: str = ""
) -> UUID | None:
    """Approve or deny a waiting call. The last reply to an answer starts the turn that acts on them all.

    The model is told the `reason` for a denial. A call with `APPROVERS` is theirs, and its author can only withdraw it.
    """
    if len(reason) > MAX_REASON:
        sentence = _("A reason can have at most %(count)d characters.") % {"count": MAX_REASON}
        raise Refused("too_large", sentence, field="reason")
    decider, cause = users.checked(user), Cause.APPROVAL if approved else Cause.DENIAL
    if referral := approvers.find(decider.user, conversation_id, tool_call_id):
        return _decide_as_approver(referral, cause, reason)
    with starting_in(decider, conversation_id, cause) as start:
        job = _find_waiting(start, tool_call_id, "awaiting_approval")
        if job is None:
            raise _not_waiting(tool_call_id)
        if approved and conf().SCOPES[start.conversation.kind].approvers_of(job.name):
            raise forbidden("the tool has APPROVERS")
        _record_decision(start, job, approved, "" if approved else reason)
        return _resume_unless_waiting(start, job.turn)


def _decide_as_approver(referral: approvers.Referral, cause: Cause, reason: str) -> UUID | None:
    """The turn that follows is the author's, so it is the author who is admitted."""
    call = referral.call
    if call.state != "awaiting_approval" or call.approved is not None:
        raise _not_waiting(call.uuid)
    if not referral.may_decide():
        raise Refused("forbidden", _("You cannot decide this, since it changes data that you may not see."))
    try:
        with starting(users.read(referral.author.pk), call.conversation, cause) as start:
            if job := _find_waiting(start, call.uuid, "awaiting_approval"):
                _record_decision(start, job, cause is Cause.APPROVAL, reason, by=referral.approver)
                return _resume_unless_waiting(start, job.turn)
    except Refused as refusal:  # Its sentence is written for the author, and may tell of their budget.
        sentence = _("Nothing can be run for %(name)s at the moment. Try again later.")
        raise Refused("conflict", sentence % {"name": Person.of(referral.author).name}, cause=refusal.cause) from None
    raise _not_waiting(call.uuid)


def _not_waiting(tool_call_id: UUID | str) -> Refused:
    """Where a call has approvers, whoever comes second is told who was first."""
    decided = Job.objects.filter(uuid=str(tool_call_id), approvers__isnull=False, decided_by__isnull=False)
    if (job := decided.select_related("decided_by").first()) is None:
        return Refused("conflict", _("This call is not waiting for a decision."))
    sentence = _("%(name)s has approved this already.") if job.approved else _("%(name)s has denied this already.")
    return Refused("conflict", sentence % {"name": Person.of(job.decided_by).name})


def fail_undecidable(conversation: Conversation | None = None) -> None:
    """Fail the waiting calls that nobody can decide any more, in one conversation or in all. Their agents are told.

    Nothing tells us when a call's last approver goes, or the row that it would change. So upkeep looks, and so does a
    prompt that has to queue behind a call.
    """
    calls = approvers.undecided().filter(conversation=conversation) if conversation else approvers.undecided()
    for keys in database.key_batches(calls):
        for call in calls.filter(pk__in=keys):
            try:
                _fail_if_undecidable(call)
            except database.OUTAGE:
                raise
            except Exception:
                logger.exception("APPROVERS failed for a waiting call: job_id=%s", call.uuid)


def _fail_if_undecidable(call: Job) -> None:
    with suppress(Refused):  # No turn can start for its author now. The next look tries again.
        if approvers.has_nobody(call):
            with starting(users.read(call.turn.actor_id), call.conversation, Cause.DENIAL) as start:
                if job := _find_waiting(start, call.uuid, "awaiting_approval"):
                    job.approvers, job.turn.conversation = [], start.conversation
                    jobs.close(job, "error")
                    jobs.save(job.turn, [job])
                    jobs.show(start.conversation, [job])
                    _resume_unless_waiting(start, job.turn)


def answer(
    user: Any, conversation_id: ConversationId, tool_call_id: UUID | str, text: str, *, model: str | None = None
) -> UUID | None:
    """Answer a waiting question, with one of its options or any other text. It starts a turn as `decide` does."""
    if len(text) > (limit := conf().MAX_MESSAGE_CHARACTERS):
        sentence = _("An answer can have at most %(count)d characters.") % {"count": limit}
        raise Refused("too_large", sentence, field="answer")
    if not text.strip():
        raise Refused("invalid_message", _("An answer cannot be blank."), field="answer")
    with starting_in(user, conversation_id, Cause.APPROVAL, model) as start:
        job = _find_waiting(start, tool_call_id, "awaiting_answer")
        if job is None:
            raise Refused("conflict", _("This question is not waiting for an answer."))
        jobs.answer(start.conversation, job, storable(text).strip())
        return _resume_unless_waiting(start, job.turn)


def act_on_replies_so_far(start: Start) -> Turn | None:
    """The user moves on while calls wait. If they have replied to some, decline the rest and start the turn for that.

    Returns None if there is nothing that they approved or told the agent.
    """
    conversation = start.conversation
    calls = _waiting_calls(conversation)
    replied = Q(approved=True) | ~Q(denial_reason="") | Q(is_question=True, state="done")
    if not (calls and Job.objects.filter(replied, turn=calls[0].turn, message_id=calls[0].message_id).exists()):
        return None
    approved = [job for job in calls if job.approved]
    jobs.decline(conversation, [job for job in calls if job.is_question])
    for job in calls:
        if not (job.approved or job.is_question):
            _record_decision(start, job, approved=False, reason="")
    return _resume(start, calls[0].turn, approved)


def _record_decision(start: Start, job: Job, approved: bool, reason: str, by: Any = None) -> None:
    conversation = start.conversation
    job.approved, job.decided_by_id, job.decided_at = approved, (by or start.grant.user).pk, timezone.now()
    job.denial_reason, job.approvers = storable(reason).strip(), job.approvers and []
    job.save(update_fields=["approved", "decided_by", "decided_at", "denial_reason", "approvers"])
    if approved:
        jobs.show(conversation, [job])
    else:
        jobs.decline(conversation, [job])


def _find_waiting(start: Start, tool_call_id: UUID | str, state: str) -> Job | None:
    """The call, if it waits in the last answer for this kind of reply. Raises `Refused` unless it is the user's."""
    conversation = start.conversation
    try:
        job = Job.objects.select_related("turn").get(conversation=conversation, uuid=UUID(str(tool_call_id)))
    except (ValueError, Job.DoesNotExist):
        raise denied() from None
    start.check_own(job.turn.actor_id)
    waits = job.state == state and job.approved is None
    return job if waits and job.message_id == branches.last_taken_id(conversation) else None


def _resume_unless_waiting(start: Start, paused: Turn) -> UUID | None:
    calls = _waiting_calls(start.conversation)
    return _resume(start, paused, calls).uuid if all(job.approved for job in calls) else None


def _waiting_calls(conversation: Conversation) -> list[Job]:
    """Those of the last answer. An approved call waits too, until all have their replies."""
    calls = jobs.waiting(conversation)
    answer_id = branches.last_taken_id(conversation) if calls else None
    return [job for job in calls if job.message_id == answer_id]


def _resume(start: Start, paused: Turn, approved: list[Job]) -> Turn:
    turn = start.begin(Turn.Trigger.APPROVAL, follows=paused).turn
    jobs.assign(start.conversation, approved, turn)
    return turn
