"""Scheduled tasks: prompts that a conversation's owner is to send later."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Message, Task, Turn
from chat_scopes.policy import limits, scopes, users
from chat_scopes.service import access, prompts, sending
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import page_by_id
from chat_scopes.service.starting import Start, starting
from chat_scopes.store import allowances, branches, jobs, turns
from chat_scopes.values import timing
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.grants import Cause
from chat_scopes.values.shapes import Page, TaskInfo, TaskRun
from chat_scopes.values.timing import MINUTE, Schedule, now_ms

RUNS_SHOWN = 5
PAGE = 50


def create_task(
    user: Any,
    conversation_id: ConversationId,
    prompt: str,
    *,
    cron: str | None = None,
    run_at: int | str | None = None,
    time_zone: str | None = None,
) -> TaskInfo:
    conversation = access.readable(user, conversation_id)
    task = Task(conversation=conversation, prompt=_prompt(prompt))
    _schedule(task, parse_schedule(time_zone or settings.TIME_ZONE, cron, run_at))
    with allowances.locked(conversation.owner_id):
        if Turn.objects.filter(live_for=conversation, scheduled=True).exists():
            raise Refused("conflict", _("A scheduled run cannot create tasks."))
        _check_count(task)
        task.save()
    return _info(task)


def get_task(user: Any, task_id: UUID | str) -> TaskInfo:
    return _info(_readable(user, task_id))


def list_tasks(user: Any, conversation_id: ConversationId, *, before: str | None = None) -> Page[TaskInfo]:
    return page_by_id(access.readable(user, conversation_id).tasks.all(), before, PAGE, _info)


def update_task(user: Any, task_id: UUID | str, **changes: Any) -> TaskInfo:
    """Takes any of `prompt`, `time_zone`, `cron`, `run_at` and `paused`."""
    with _editing(_readable(user, task_id)) as task:
        if "prompt" in changes:
            task.prompt = _prompt(changes["prompt"])
        if "paused" in changes and changes["paused"] != task.paused:
            task.paused, task.pause_reason, task.failures = changes["paused"], "", 0
            # A one-time task that was paused before it fired is due again, even if its time has passed.
            fired = not task.cron and task.messages.exists() and (task.run_at or 0) <= now_ms()
            task.due_at = None if task.paused or fired else task.run_at or _next(task)
        zone, cron, run_at = changes.get("time_zone", task.time_zone), task.cron, task.run_at
        if changes.keys() & {"cron", "run_at"}:
            cron, run_at = changes.get("cron", ""), changes.get("run_at")
        if (zone, cron, run_at) != (task.time_zone, task.cron, task.run_at):
            _schedule(task, parse_schedule(zone, cron, run_at))
        _check_count(task)
        task.save()
    return _info(task)


def delete_task(user: Any, task_id: UUID | str) -> None:
    with _editing(_owned(user, task_id)) as task:
        task.delete()


def run_task(user: Any, task_id: UUID | str) -> UUID | None:
    """Run it now. Its schedule stays as it is."""
    task = _owned(user, task_id)
    with starting(task.conversation, Cause.SEND) as start:
        task = _reread(task)
        return sending.add_prompt(start, prompts.text_fields(task.prompt, task)).receipt.workflow_id


def task_runs(user: Any, task_id: UUID | str, *, before: str | None = None) -> Page[TaskRun]:
    def shape(message: Message) -> TaskRun:
        turn = message.turn
        if turn and turn.status in (Turn.Status.INTERRUPTED, Turn.Status.AWAITING_APPROVAL):
            turn = Turn.objects.filter(conversation_id=turn.conversation_id, origin_id=turn.pk).last() or turn
        status = "queued" if turn is None else "running" if turn.status == Turn.Status.PENDING else turn.status
        workflow_id = turn.uuid if turn else None
        return TaskRun(message_id=message.pk, workflow_id=workflow_id, status=status, created_at=message.created_at)

    runs = _readable(user, task_id).messages.select_related("turn").defer("turn__history")
    return page_by_id(runs, before, PAGE, shape)


def fire(task: Task) -> None:
    """Start a due task's turn. Several processes may find it due: the one that moves its due time fires it."""
    still_due = Task.objects.filter(pk=task.pk, due_at=task.due_at)
    try:
        task.conversation.owner = users.read(task.conversation.owner_id).user
        with starting(task.conversation, Cause.SCHEDULE) as start:
            if any(job.message_id == start.conversation.head_id for job in jobs.waiting(start.conversation)):
                raise Refused("conflict", "A run would decline the call that waits for its owner.")
            # The next run counts from now, so that downtime leaves no backlog.
            if still_due.update(due_at=_next(task)):
                _send(task, start)
    except Refused as refusal:
        if refusal.status in ("conflict", "rate_limited", "quota_exceeded"):
            still_due.update(due_at=refusal.retry_at or now_ms() + MINUTE)
        else:
            lost = _("Paused because you no longer have access.")
            pause(task, lost if refusal.status == "access_denied" else refusal.message)


def _send(task: Task, start: Start) -> None:
    """If the last run's prompt is still queued, no second one is added, so that runs do not pile up."""
    if not branches.queued(start.conversation).filter(task=task).exists():
        sending.add_prompt(start, prompts.text_fields(task.prompt, task))
    elif not turns.live(start.conversation):
        start.begin(Turn.Trigger.MESSAGE)


def parse_schedule(time_zone: str, cron: str | None, run_at: int | str | None) -> Schedule:
    return timing.parse(time_zone, cron, run_at, now_ms(), conf().MIN_TASK_INTERVAL_SECONDS)


def pause(task: Task, reason: str) -> None:
    Task.objects.filter(pk=task.pk, due_at=task.due_at).update(paused=True, pause_reason=reason, due_at=None)


@contextmanager
def _editing(task: Task) -> Iterator[Task]:
    """Hold the owner's lock, which firing takes too."""
    with allowances.locked(task.conversation.owner_id):
        yield _reread(task)


def _reread(task: Task) -> Task:
    current = Task.objects.filter(pk=task.pk).first()
    if current is None:
        raise denied()
    current.conversation = task.conversation
    return current


def _owned(user: Any, task_id: UUID | str) -> Task:
    owner = users.actor(user)
    try:
        task = Task.objects.select_related("conversation").get(uuid=task_id, conversation__owner_id=owner.pk)
    except (Task.DoesNotExist, ValidationError):
        raise denied() from None
    task.conversation.owner = owner
    return task


def _readable(user: Any, task_id: UUID | str) -> Task:
    task = _owned(user, task_id)
    scopes.reach(task.conversation.owner, task.conversation.kind, task.conversation.scope_key)
    return task


def _prompt(prompt: str) -> str:
    try:
        return str(prompts.text_fields(prompt)["text"])
    except Refused as refusal:
        raise Refused(refusal.status, f"prompt: {refusal.message}", field="prompt") from None


def _check_count(task: Task) -> None:
    """A one-time task that has fired no longer counts."""
    mine = Task.objects.filter(conversation__owner_id=task.conversation.owner_id).exclude(due_at=None, paused=False)
    if (task.due_at or task.paused) and not mine.filter(pk=task.pk).exists():
        limits.tasks().check(mine.count())


def _schedule(task: Task, schedule: Schedule) -> None:
    task.time_zone, task.cron, task.run_at = schedule.time_zone, schedule.cron, schedule.run_at
    task.due_at = None if task.paused else task.run_at or _next(task)


def _next(task: Task) -> int | None:
    return next(iter(Schedule(task.time_zone, task.cron, None).runs_after(now_ms(), 1)), None)


def _info(task: Task) -> TaskInfo:
    schedule = Schedule(task.time_zone, task.cron, task.run_at)
    return TaskInfo(
        id=task.uuid,
        conversation_id=task.conversation.uuid,
        prompt=task.prompt,
        time_zone=task.time_zone,
        cron=task.cron or None,
        run_at=task.run_at,
        schedule=schedule.in_words(),
        next_runs=[task.due_at, *schedule.runs_after(task.due_at, RUNS_SHOWN - 1)] if task.due_at else [],
        paused=task.paused,
        pause_reason=task.pause_reason or None,
    )
