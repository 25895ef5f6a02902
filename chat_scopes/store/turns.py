"""A turn's life: begun under the conversation's lock, claimed once, ended once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes import signals
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Job, Message, Task, Turn
from chat_scopes.store import branches, jobs, leases
from chat_scopes.store.locking import after_commit, changing
from chat_scopes.values.shapes import Part, TurnErrorCode, text_of
from chat_scopes.values.text import storable

Status, Trigger = Turn.Status, Turn.Trigger


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a turn ended. Without `parts` and `history`, the last checkpoint stands."""

    status: Turn.Status
    error_code: TurnErrorCode | None = None
    error_message: str = ""
    error_cause: str = ""
    parts: list[Part] | None = None
    history: str | None = None
    jobs: Sequence[Job] = ()


class MessagesWait(Exception):
    """Another turn would follow, and the caller has not said whether one may."""


def live(conversation: Conversation) -> Turn | None:
    return next(iter(Turn.objects.filter(live_for=conversation).defer("draft", "history")), None)


def begin(conversation: Conversation, trigger: Turn.Trigger, **fields: Any) -> Turn:
    """Open a turn on a locked, free conversation. It takes all queued messages; the caller hands it to the runner."""
    turn = _open(conversation, trigger, **fields)
    branches.append(conversation, role="assistant", status="streaming", turn=turn)
    return turn


def answer(conversation: Conversation, prompt: dict[str, Any]) -> tuple[Turn, Message, Message]:
    """Begin a turn with a new prompt. Returns it with the prompt and the empty answer."""
    turn = _open(conversation, Trigger.MESSAGE, scheduled=prompt["scheduled"] or _queue_is_scheduled(conversation))
    message = branches.append(conversation, role="user", status="complete", turn=turn, **prompt)
    return turn, message, branches.append(conversation, role="assistant", status="streaming", turn=turn)


def answer_queued(conversation: Conversation) -> Turn:
    return begin(conversation, Trigger.MESSAGE, scheduled=_queue_is_scheduled(conversation))


def _queue_is_scheduled(conversation: Conversation) -> bool:
    return bool(conversation.queued) and branches.queued(conversation).filter(scheduled=True).exists()


def _open(conversation: Conversation, trigger: Turn.Trigger, **fields: Any) -> Turn:
    if trigger != Trigger.APPROVAL and (conversation.length or conversation.epoch):
        jobs.decline(conversation, jobs.waiting(conversation))
    # A version of its own tells this turn's start from whatever the same transaction did before.
    conversation.version += 1
    turn = Turn.objects.create(
        conversation=conversation,
        live_for=conversation,
        live_owner_id=conversation.owner_id,
        trigger=trigger,
        opened_version=conversation.version,
        lease_until=leases.renewed(),
        **fields,
    )
    if conversation.queued:
        branches.queued(conversation).update(status="complete", turn=turn, version=conversation.version)
    return turn


def carry_on(conversation: Conversation, turn: Turn, trigger: Turn.Trigger, **fields: Any) -> Turn:
    return begin(conversation, trigger, scheduled=turn.scheduled, origin_id=turn.origin_id or turn.pk, **fields)


def claim(turn_id: int, at_hand: Message | None = None) -> Message | None:
    """The answer to write, with its turn, unless the turn was claimed, stopped or ended already."""
    pending = Turn.objects.filter(pk=turn_id, status=Status.PENDING, stop_version=None)
    if not leases.write(pending, status=Status.RUNNING, lease_until=leases.renewed()):
        return None
    answers = Message.objects.filter(turn_id=turn_id, role="assistant").select_related("turn__conversation")
    claimed = at_hand or next(iter(answers), None)
    if claimed and claimed.turn:
        _tell(signals.turn_started, claimed.turn)
    return claimed


def end(turn: Turn, outcome: Outcome, *, may_go_on: bool | None, if_expired: bool = False) -> Turn | None:
    """The one way for a turn to end; a second call does nothing. Returns the turn that follows, if one does."""
    with changing(turn.conversation_id) as conversation:
        if may_go_on is None and conversation.queued:
            raise MessagesWait
        still_live = Turn.objects.filter(pk=turn.pk, live_for=conversation)
        if if_expired:
            still_live = still_live.filter(lease_until__lt=leases.Now())
        if outcome.parts is None or conversation.queued:  # Then the checkpoint or the stop flag matters.
            if not still_live.update(status=F("status")):  # It shuts out the runner's next write.
                return None
            turn = Turn.objects.defer("history").get(pk=turn.pk)
            turn.conversation = conversation
        if turn.stop_version is not None and outcome.status == Status.INTERRUPTED:
            outcome = Outcome(status=Status.STOPPED)
        if not _close(conversation, turn, outcome, still_live):
            return None
        if may_go_on:
            return _go_on(conversation, turn)
        _settle(conversation, turn)
        return None


def _close(conversation: Conversation, turn: Turn, outcome: Outcome, still_live: QuerySet[Turn]) -> bool:
    now = timezone.now()
    if not still_live.update(
        live_for=None,
        live_owner=None,
        status=outcome.status,
        draft=[],
        ended_at=now,
        error_code=outcome.error_code or "",
        error_message=outcome.error_message,
        error_cause=storable(outcome.error_cause),
        **({} if outcome.history is None else {"history": outcome.history}),
    ):
        return False
    turn.status, conversation.updated_at = outcome.status, now
    jobs.save(turn, outcome.jobs)
    parts = turn.draft if outcome.parts is None else outcome.parts
    if turn.trigger == Trigger.APPROVAL or any(part["type"] == "tool" for part in parts):
        parts = _close_calls(conversation, turn, outcome, parts)
    status = "complete" if outcome.status == Status.COMPLETED else outcome.status
    written = Message.objects.filter(turn=turn, role="assistant")
    written.update(status=status, parts=parts, text=text_of(parts), version=conversation.version)
    _tell(signals.turn_ended, turn, status=str(outcome.status), error=outcome.error_code)
    return True


def _close_calls(conversation: Conversation, turn: Turn, outcome: Outcome, parts: list[Any]) -> list[Part]:
    """No call stays open in an ended turn, except to await approval. The jobs' rows have the last word."""
    calls = {str(job.uuid): job for job in Job.objects.filter(turn=turn, type="tool")}
    may_wait = outcome.status == Status.AWAITING_APPROVAL
    for job in calls.values():
        if job.state == "running" or (job.state == "awaiting_approval" and not may_wait):
            jobs.close(job, "interrupted", "timeout" if outcome.error_code == "turn_timeout" else None)
            jobs.save(turn, [job])
    shown_here = {part.get("jobId") for part in parts}
    jobs.show(conversation, [job for key, job in calls.items() if key not in shown_here and job.approved is not None])
    # A checkpoint may show a call whose row was never written; that call never ran.
    return [
        jobs.as_part(calls[part["jobId"]]) if part["type"] == "tool" else part
        for part in parts
        if part["type"] != "tool" or part["jobId"] in calls
    ]


def _go_on(conversation: Conversation, turn: Turn) -> Turn | None:
    crashed = turn.status == Status.INTERRUPTED
    if crashed and not conversation.queued and turn.crashes < conf().MAX_CONTINUATIONS:
        return carry_on(
            conversation, turn, Trigger.CONTINUATION, crashes=turn.crashes + 1, replaces_id=turn.replaces_id
        )
    _settle(conversation, turn)
    if not conversation.queued:
        return None
    # What was queued before a stop waits; a message sent after it is the next send.
    if turn.stop_version is not None and not branches.queued(conversation).filter(version__gt=turn.stop_version):
        return None
    return answer_queued(conversation)


def _settle(conversation: Conversation, turn: Turn) -> None:
    """What follows from a prompt's last turn."""
    failed = turn.status in (Status.FAILED, Status.INTERRUPTED)
    if failed and turn.replaces_id:
        branches.restore(conversation, turn.replaces_id)
    if turn.scheduled:
        fired = Message.objects.filter(turn_id=turn.origin_id or turn.pk).values_list("task_id", flat=True)
        tasks = Task.objects.filter(pk__in=[pk for pk in fired if pk])
        tasks.update(failures=F("failures") + 1 if failed else 0)
        reason = _("Paused after %(count)d failed runs in a row.") % {"count": conf().MAX_TASK_FAILURES}
        tasks.filter(failures__gte=conf().MAX_TASK_FAILURES).update(paused=True, pause_reason=reason, due_at=None)


def _tell(signal: Any, turn: Turn, **fields: Any) -> None:
    ids = {"conversation_id": turn.conversation.uuid, "workflow_id": turn.uuid}
    after_commit(partial(signal.send_robust, Turn, **ids, **fields))
