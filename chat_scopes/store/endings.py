"""How a turn ends: once, through `end`, whose transaction also begins the turn that follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from chat_scopes import signals
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Job, Message, Task, Turn
from chat_scopes.store import branches, jobs, leases, members, queues, side_effects, turns, withdrawals
from chat_scopes.store.locking import changing
from chat_scopes.store.queues import Admissions
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.grants import Grant
from chat_scopes.values.searchable import folded_fields
from chat_scopes.values.shapes import WAITING, Part, TurnErrorCode, text_of
from chat_scopes.values.text import storable

Status, Trigger = Turn.Status, Turn.Trigger


@dataclass(frozen=True, kw_only=True)
class Ending:
    """What is stored as a turn ends. Without `parts`, `state` and `model`, the last saved ones are kept."""

    status: Turn.Status
    error_code: TurnErrorCode | None = None
    error_message: str = ""
    error_cause: str = ""
    error_reason: str = ""
    retry_at: int | None = None
    cut_short: str = ""
    summarised_through: int | None = None
    first_text_ms: int | None = None
    parts: list[Part] | None = None
    state: str | None = None
    model: str | None = None
    jobs: Sequence[Job] = ()
    resumes: bool = False  # The agent has paused for calls that need no reply, so another turn takes it on from there.


class MayBeFollowed(Exception):
    """Nothing was stored. Ask for a grant for the next turn, and end this one with `end`."""


def end_unless_followed(turn: Turn, ending: Ending) -> bool:
    """End a turn that no other follows. This is the usual case, and needs no grant. False if it had ended already."""
    with changing(turn.conversation_id) as conversation:
        if conversation.queued or ending.resumes:
            raise MayBeFollowed
        if ended := _close(conversation, turn, ending, _if_live(turn)):
            _settle(conversation, ended)
        return ended is not None


def end(turn: Turn, ending: Ending, admissions: Admissions, *, if_expired: bool = False) -> Turn | None:
    """End a turn, unless it has ended. With a grant, begin and return its continuation or the turn for its queue.

    That turn is left pending, since the host's `turn_ended` receivers run before any runner could renew its lease.
    """
    with changing(turn.conversation_id) as conversation:
        row = _if_live(turn).filter(lease_until__lt=leases.Now()) if if_expired else _if_live(turn)
        ended = _close(conversation, turn, ending, row)
        if ended is None:
            return None
        queues.dismiss_the_refused(conversation, admissions)
        if isinstance(grant := admissions[turn.actor_id], Grant) and _should_continue(conversation, ended):
            fields: dict[str, Any] = {"follows": ended, "crashes": ended.crashes + 1, "replaces_id": ended.replaces_id}
            return turns.begin_turn(conversation, grant, Trigger.CONTINUATION, claim=False, **fields).turn
        if isinstance(grant, Grant) and ending.resumes and ended.stop_version is None and not conversation.agent_paused:
            return turns.begin_turn(conversation, grant, Trigger.APPROVAL, claim=False, follows=ended).turn
        _settle(conversation, ended)
        return queues.begin_next(conversation, admissions) if _should_answer_queue(conversation, ended) else None


def release_queue(conversation_id: int, admissions: Admissions) -> Turn | None:
    """Begin and return a turn for a queue that no turn's end will start, unless a call still waits."""
    with changing(conversation_id) as conversation:
        if conversation.has_live_turn:
            return None
        queues.dismiss_the_refused(conversation, admissions)
        is_due = conversation.queued and not jobs.awaits_decision(conversation)
        return queues.begin_next(conversation, admissions) if is_due else None


def ask_to_stop(conversation: Conversation, reason: str, *, only_of: Any = None) -> Turn | None:
    """Flag a locked conversation's live turn, and return it. With `only_of`, a user's key, another's turn goes on.

    Call it under the lock that gives the reason for the stop. Any later, the live turn may be someone else's.
    """
    turn = turns.live(conversation)
    if turn is None or only_of not in (None, turn.actor_id):
        return None
    flagged = Turn.objects.filter(pk=turn.pk)
    flagged.update(stop_version=conversation.version, stop_reason=storable(reason)[:200], steered=False)
    turn.refresh_from_db(fields=["status"])  # A runner could claim it until the flag was set.
    return turn


def stop_now(conversation: Conversation, turn: Turn) -> None:
    """End a locked conversation's turn with its saved draft. Its runner notices at its next write."""
    _close(conversation, turn, Ending(status=Status.STOPPED), _if_live(turn))


def _if_live(turn: Turn) -> QuerySet[Turn]:
    return Turn.objects.filter(pk=turn.pk, live_for=turn.conversation_id)


def _close(conversation: Conversation, turn: Turn, ending: Ending, row: QuerySet[Turn]) -> Turn | None:
    """Store the ending and return the ended turn, or None if `row` no longer matches."""
    waits_in_a_team = ending.status in WAITING and conversation.team_version
    if ending.parts is None or conversation.queued or ending.resumes or waits_in_a_team:
        # The saved draft or the stop flag is needed. Lock the row first, so that its runner cannot change them.
        if not row.update(status=F("status")):
            return None
        turn = Turn.objects.defer("history").get(pk=turn.pk)
        turn.conversation = conversation
    if (turn.stop_version is not None or turn.steered) and ending.status == Status.INTERRUPTED:
        ending = Ending(status=Status.STOPPED)
    # A reply could start no turn if the agent is paused, or if the stop is for a member who has been removed.
    if ending.status in WAITING and (conversation.agent_paused or turn.stop_version is not None):
        ending = replace(ending, status=Status.STOPPED)
    now = timezone.now()
    if not row.update(
        live_for=None,
        status=ending.status,
        draft=[],
        ended_at=now,
        error_code=ending.error_code or "",
        error_message=ending.error_message,
        error_cause=storable(ending.error_cause),
        error_reason=ending.error_reason,
        retry_at=ending.retry_at,
        cut_short=ending.cut_short,
        first_text_ms=ending.first_text_ms,
        summarised_through=ending.summarised_through,
        **({} if ending.status == Status.STOPPED else {"steered": False}),
        **({} if ending.state is None else {"history": ending.state}),
        **({} if ending.model is None else {"model": ending.model}),
    ):
        return None
    turn.status, conversation.updated_at = ending.status, now
    jobs.save(turn, ending.jobs)
    parts = turn.draft if ending.parts is None else ending.parts
    if turn.trigger == Trigger.APPROVAL or any(part["type"] == "tool" for part in parts):
        parts = _close_calls(conversation, turn, ending, parts)
    status = "complete" if ending.status == Status.COMPLETED else ending.status
    answer = Message.objects.filter(turn=turn, role="assistant")
    folded = folded_fields("assistant", parts)
    answer.update(status=status, parts=parts, text=text_of(parts), version=conversation.version, **folded)
    conversation.has_live_turn = False
    members.mark_unread(conversation)
    conversation.may_have_waiting_calls |= ending.status in WAITING
    turns.send_signal(signals.turn_ended, turn, status=str(ending.status), error=ending.error_code)
    return turn


def _close_calls(conversation: Conversation, turn: Turn, ending: Ending, parts: list[Any]) -> list[Part]:
    """Interrupt the turn's open tool calls, except those that now wait for the user. Returns the parts, updated."""
    calls = {str(job.uuid): job for job in Job.objects.filter(turn=turn, type="tool")}
    may_wait = ending.status in WAITING
    for job in calls.values():
        if job.state == "running" or (job.state in WAITING and not may_wait):
            jobs.close(job, "timeout" if ending.error_code == "turn_timeout" else "interrupted", "interrupted")
            jobs.save(turn, [job])
    shown_here = {part.get("jobId") for part in parts}
    jobs.show(conversation, [job for key, job in calls.items() if key not in shown_here and job.approved is not None])
    # A saved draft may show a call whose row was never written. That call never ran, so it is left out.
    return [
        part | jobs.as_part(calls[part["jobId"]]) if part["type"] == "tool" else part
        for part in parts
        if part["type"] != "tool" or part["jobId"] in calls
    ]


def _should_continue(conversation: Conversation, ended: Turn) -> bool:
    may_continue = ended.status == Status.INTERRUPTED and ended.crashes < conf().MAX_CONTINUATIONS
    return may_continue and not conversation.agent_paused and not side_effects.would_repeat_calls(conversation)


def _should_answer_queue(conversation: Conversation, ended: Turn) -> bool:
    """The queue waits behind an approval, a question, and a crashed answer that only the user may continue.

    After a Stop it waits for a message sent later than that, unless it has another member's or is steered to.
    """
    if not conversation.queued:
        return False
    if ended.status in WAITING:  # Its calls have just been declined if its actor can no longer write.
        return bool(conversation.team_version) and not jobs.awaits_decision(conversation)
    if ended.status == Status.INTERRUPTED and side_effects.would_repeat_calls(conversation):
        return False
    if ended.stop_version is None or ended.steered or queues.has_others(conversation, ended.actor_id):
        return True
    return branches.queued(conversation).filter(version__gt=ended.stop_version).exists()


def _settle(conversation: Conversation, ended: Turn) -> None:
    """After a prompt's last turn: go back to the old answer if a retry failed, and count a task's failures.

    A retry that has run a tool stays, so that the user and the model know what it did.
    """
    failed = ended.status in (Status.FAILED, Status.INTERRUPTED)
    if failed and ended.replaces_id:
        position = branches.position_of_version(ended.replaces_id)
        if not side_effects.acted_since(conversation, position):
            with branches.ahead_of_queue(conversation):
                branches.select(conversation, ended.replaces_id, position)
    if ended.scheduled:
        fired = Message.objects.filter(turn_id=ended.origin_id or ended.pk).values_list("task_id", flat=True)
        tasks = Task.objects.filter(pk__in=[pk for pk in fired if pk])
        tasks.update(failures=F("failures") + 1 if failed else 0)
        reason = ErrorText("task_keeps_failing", count=conf().MAX_TASK_FAILURES)
        failing = tasks.filter(failures__gte=conf().MAX_TASK_FAILURES)
        if failing.update(paused=True, pause_reason=reason, due_at=None):
            for task in failing:
                withdrawals.withdraw_runs(conversation, task)
