"""Starts a task's run: when it falls due, or when its owner asks."""

from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from chat_scopes.models import Task, Turn
from chat_scopes.policy import users
from chat_scopes.service import prompts, sending
from chat_scopes.service.starting import Start, starting
from chat_scopes.store import branches, jobs, turns
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause
from chat_scopes.values.timing import MINUTE, Schedule, now_ms

# Refusals that pass with time. They put a run off, and any other pauses the task.
PASSING = ("conflict", "rate_limited", "quota_exceeded")


def fire(task: Task) -> None:
    """Start a due task's turn. Several processes may find it due: the one that moves its due time fires it."""
    still_due = Task.objects.filter(pk=task.pk, due_at=task.due_at)
    try:
        task.conversation.owner = users.read(task.conversation.owner_id).user
        with starting(task.conversation, Cause.SCHEDULE) as start:
            _check_no_call_waits(start)
            # The next run counts from now, so that downtime leaves no backlog.
            if still_due.update(due_at=next_run(task)):
                _send(task, start)
    except Refused as refusal:
        if refusal.status in PASSING:
            later = refusal.retry_at or now_ms() + MINUTE
            still_due.update(due_at=later, held_until=later, held_by=refusal.status)
        else:
            # Its owner can read this only once their access is back, hence the past tense.
            lost = gettext_noop("Paused because you had no access when it was due.")
            pause(task, lost if refusal.status == "access_denied" else refusal.untranslated)


def run_now(task: Task, start: Start) -> UUID | None:
    _check_no_call_waits(start)
    live = turns.live(start.conversation)
    if live and (_is_queued(task, start) or task.messages.filter(turn_id=live.origin_id or live.pk).exists()):
        raise Refused("conflict", _("This task is already running."))
    return _send(task, start)


def pause(task: Task, reason: str) -> None:
    Task.objects.filter(pk=task.pk, due_at=task.due_at).update(paused=True, pause_reason=reason, due_at=None)


def next_run(task: Task) -> int | None:
    """When its rule next comes due. None for a one-time task."""
    return next(iter(Schedule(task.time_zone, task.cron, None).runs_after(now_ms(), 1)), None)


def _check_no_call_waits(start: Start) -> None:
    """Only a person declines a call, so a run waits behind it."""
    if jobs.awaits_decision(start.conversation):
        raise Refused("conflict", _("The conversation is waiting for your approval or answer. Give that first."))


def _send(task: Task, start: Start) -> UUID | None:
    """If the last run's prompt is still queued, no second one is added, so that runs do not pile up."""
    if not _is_queued(task, start):
        fields = prompts.text_fields(task.prompt, task) | prompts.zone_fields(task.time_zone)
        return sending.add_prompt(start, fields).receipt.workflow_id
    return (turns.live(start.conversation) or start.begin(Turn.Trigger.MESSAGE).turn).uuid


def _is_queued(task: Task, start: Start) -> bool:
    return branches.queued(start.conversation).filter(task=task).exists()
