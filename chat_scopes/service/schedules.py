"""Scheduled tasks: prompts that their owner is to send later. Upkeep calls `fire` when one is due."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Task, Turn
from chat_scopes.policy import limits, roles, scopes, users
from chat_scopes.runtime import process
from chat_scopes.service import access, prompts, sending
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import page_by_id
from chat_scopes.service.starting import Start, starting
from chat_scopes.store import allowances, branches, database, jobs, locking, queues, task_rows, turns, withdrawals
from chat_scopes.store.endings import Ending
from chat_scopes.values import timing, zones
from chat_scopes.values.error_texts import ErrorText, translate
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause
from chat_scopes.values.schedule_words import in_words
from chat_scopes.values.shapes import OwnTask, Page, SchedulePreview, TaskInfo, TaskRun
from chat_scopes.values.timing import MINUTE, Schedule, now_ms

PAGE = 50
RUNS_SHOWN = 5
# Refusals that pass with time. They put a run off, and any other pauses the task.
PASSING = ("conflict", "rate_limited", "quota_exceeded")


def create_task(
    user: Any,
    conversation_id: ConversationId,
    prompt: str,
    *,
    cron: str | None = None,
    run_at: int | str | None = None,
    time_zone: str | None = None,
) -> TaskInfo:
    owner = users.checked(user)
    conversation = access.readable(owner, conversation_id, role="writer")
    task = Task(conversation=conversation, owner=owner.user, prompt=_prompt(prompt))
    _schedule(task, parse_schedule(time_zone or settings.TIME_ZONE, cron, run_at))
    lost = _lost(task.owner)
    with allowances.locked(task.owner_id):
        if Turn.objects.filter(live_for=conversation, scheduled=True).exists():
            raise Refused("conflict", _("A scheduled run cannot create tasks."))
        _check_count(task, lost)
        task.save()
    return describe(task)


def get_task(user: Any, task_id: UUID | str) -> TaskInfo:
    return describe(_readable(user, task_id))


def list_tasks(user: Any, conversation_id: ConversationId, *, before: str | None = None) -> Page[TaskInfo]:
    """The user's own. Another member's task is the input of their tool call."""
    conversation = access.readable(user, conversation_id)
    return page_by_id(conversation.tasks.filter(owner=conversation.reader.user_id), before, PAGE, describe)


def list_own_tasks(user: Any, *, before: str | None = None) -> Page[OwnTask]:
    """The tasks of all the user's conversations. One whose scope is lost is listed too, so that it can be deleted."""
    owner = users.actor(user)

    def shape(task: Task) -> OwnTask:
        try:
            scope = _reach(owner, task)
        except Refused:
            return OwnTask(id=task.uuid, scope_title=None, task=None)
        title = scopes.get_kind(task.conversation.kind).describe(scope, owner).title
        return OwnTask(id=task.uuid, scope_title=title, task=describe(task))

    return page_by_id(task_rows.of(owner), before, PAGE, shape)


def update_task(user: Any, task_id: UUID | str, *, revision: str | None = None, **changes: Any) -> TaskInfo:
    """Takes any of `prompt`, `time_zone`, `cron`, `run_at` and `paused`. With `revision`, only if that is current.

    Pausing calls off a run that has not started.
    """
    found = _readable(user, task_id)
    roles.require(roles.role_in(found.owner, found.conversation), "writer")
    lost = _lost(found.owner)
    with _editing(found) as task:
        if revision not in (None, _revision(task)):
            raise Refused("conflict", _("This task was changed elsewhere. Save again to replace that change."))
        if "prompt" in changes:
            task.prompt = _prompt(changes["prompt"])
        if changes.get("paused") and not task.paused:
            _call_off_runs(task)
        if "paused" in changes and changes["paused"] != task.paused:
            task.paused, task.pause_reason, task.failures = changes["paused"], "", 0
            # A one-time task that was paused before it fired is due again, even if its time has passed.
            fired = not task.cron and task.messages.exists() and (task.run_at or 0) <= now_ms()
            task.due_at = None if task.paused or fired else task.run_at or _next_run(task)
        zone, cron, run_at = changes.get("time_zone", task.time_zone), task.cron, task.run_at
        if changes.keys() & {"cron", "run_at"}:
            cron, run_at = changes.get("cron", ""), changes.get("run_at")
        if (zone, cron, run_at) != (task.time_zone, task.cron, task.run_at):
            _schedule(task, parse_schedule(zone, cron, run_at, task.time_zone))
        _check_count(task, lost)
        task.save()
    return describe(task)


def delete_task(user: Any, task_id: UUID | str) -> None:
    """Delete a task, and call off a run of it that has not started."""
    found = task_rows.get(users.actor(user), task_id)
    with _editing(found) as task:
        _call_off_runs(task)
        task.delete()


def run_task(user: Any, task_id: UUID | str) -> UUID | None:
    """Run it now. Its schedule stays as it is."""
    task = task_rows.get(users.actor(user), task_id)
    with starting(users.CheckedUser(task.owner), task.conversation, Cause.SEND) as start:
        task = task_rows.reread(task)
        start.check_nothing_waits()
        live = turns.live(start.conversation)
        if live and (_is_queued(task, start) or task.messages.filter(turn_id=live.origin_id or live.pk).exists()):
            raise Refused("conflict", _("This task is already running."))
        return _send(task, start)


def fire(task: Task) -> None:
    """Start a due task's turn. Several processes may find it due: the one that moves its due time fires it."""
    try:
        with starting(users.read(task.owner_id), task.conversation, Cause.SCHEDULE) as start:
            start.check_nothing_waits()
            # The next run counts from now, so that downtime leaves no backlog.
            if task_rows.move(task, _next_run(task)):
                _send(task, start)
    except Refused as refusal:
        if refusal.status in PASSING:
            later = refusal.retry_at or now_ms() + MINUTE
            task_rows.move(task, later, held_until=later, held_by=refusal.status)
        else:
            # Its owner can read this only once their access is back, hence the past tense.
            lost = ErrorText("task_lost_access")
            task_rows.pause(task, lost if refusal.status == "access_denied" else refusal.untranslated)


def task_runs(user: Any, task_id: UUID | str, *, before: str | None = None) -> Page[TaskRun]:
    return page_by_id(task_rows.runs(_readable(user, task_id)), before, PAGE, task_rows.run_shape)


def preview(
    user: Any, conversation_id: ConversationId, cron: str | None, run_at: str | None, time_zone: str | None
) -> SchedulePreview:
    """Check a schedule and put it in words. Without a zone it has the last prompt's, as in `schedule_task`."""
    last_zone = task_rows.last_time_zone(access.readable(user, conversation_id))
    schedule = parse_schedule(time_zone or last_zone or timezone.get_current_timezone_name(), cron, run_at)
    next_runs = schedule.runs_after(now_ms(), RUNS_SHOWN)
    return SchedulePreview(time_zone=schedule.time_zone, schedule=in_words(schedule), next_runs=next_runs)


def parse_schedule(time_zone: str, cron: str | None, run_at: int | str | None, stored_zone: str = "") -> Schedule:
    """The site's zone and a task's stored one are taken as they are, even if nobody could choose them now."""
    is_settled = time_zone and time_zone in (settings.TIME_ZONE, stored_zone)
    zone = time_zone if is_settled else zones.find(time_zone)
    return timing.parse(zone, cron, run_at, now_ms(), conf().MIN_TASK_INTERVAL_SECONDS)


def describe(task: Task) -> TaskInfo:
    schedule = Schedule(task.time_zone, task.cron, task.run_at)
    return TaskInfo(
        id=task.uuid,
        conversation_id=task.conversation.uuid,
        prompt=task.prompt,
        time_zone=task.time_zone,
        cron=task.cron or None,
        run_at=task.run_at,
        schedule=in_words(schedule),
        next_runs=[task.due_at, *schedule.runs_after(task.due_at, RUNS_SHOWN - 1)] if task.due_at else [],
        paused=task.paused,
        pause_reason=translate(task.pause_reason) or None,
        hold_reason=_hold_reason(task),
        revision=_revision(task),
    )


def _revision(task: Task) -> str:
    """A digest of the prompt and the schedule, by which a save tells that another has come between."""
    return sha256(json.dumps([task.prompt, task.time_zone, task.cron, task.run_at]).encode()).hexdigest()[:16]


def _hold_reason(task: Task) -> str | None:
    """Why a run that was due has not started."""
    if task.due_at is None or task.due_at != task.held_until:
        return None
    if task.held_by == "quota_exceeded":
        return _("A run is held up because you have used your budget. It starts when that lifts.")
    if task.held_by == "rate_limited":
        return _("A run is held up because you have too many answers running or queued.")
    if task.conversation.agent_paused:
        return translate(ErrorText("agent_paused"))
    if queues.waits_for_another(task.conversation, task.owner_id):
        return _("The conversation is waiting for another member's approval or answer.")
    if jobs.awaits_decision(task.conversation):
        return _("A run is held up until you give the approval or answer that the conversation is waiting for.")
    return None


@contextmanager
def _editing(task: Task) -> Iterator[Task]:
    """Hold the owner's lock, which firing takes too."""
    with allowances.locked(task.owner_id):
        yield task_rows.reread(task)


def _call_off_runs(task: Task) -> None:
    with locking.changing(task.conversation_id) as conversation:
        withdrawals.withdraw_runs(conversation, task)
        if turn_id := task_rows.pending_run(task):
            database.after_commit(partial(_end_unstarted, turn_id))


def _end_unstarted(turn_id: int) -> None:
    """Claiming the turn keeps every runner from it. A Stop would too, but would hold up the queue behind it."""
    if live := turns.claim_pending(turn_id):
        process.current().runner.end(live.turn, Ending(status=Turn.Status.STOPPED))


def _readable(user: Any, task_id: UUID | str) -> Task:
    task = task_rows.get(users.actor(user), task_id)
    _reach(task.owner, task)
    return task


def _reach(owner: Any, task: Task) -> Any:
    """The task's scope. It counts as lost too if its owner has left the conversation."""
    roles.require(roles.role_in(owner, task.conversation), "reader")
    return scopes.reach(owner, task.conversation.kind, task.conversation.scope_key)


def _prompt(prompt: str) -> str:
    try:
        return str(prompts.text_fields(prompt)["text"])
    except Refused as refusal:
        raise Refused(refusal.status, refusal.message, field="prompt") from None


def _counted(owner: Any) -> QuerySet[Task]:
    """The tasks that use the owner's quota. A one-time task that has fired no longer does."""
    return task_rows.of(owner).exclude(due_at=None, paused=False)


def _lost(owner: Any) -> list[int]:
    """The owner's tasks that are exempt from the quota, because their scope is lost and they cannot run."""
    tasks = list(_counted(owner))
    if len(tasks) < conf().MAX_TASKS:  # There is room anyway, so `ACCESS` need not be asked.
        return []
    return [task.pk for task in tasks if _is_lost(task, owner)]


def _is_lost(task: Task, owner: Any) -> bool:
    try:
        _reach(owner, task)
    except Refused:
        return True
    return False


def _check_count(task: Task, lost: list[int]) -> None:
    mine = _counted(task.owner)
    if (task.due_at or task.paused) and not mine.filter(pk=task.pk).exists():
        limits.tasks().check(mine.exclude(pk__in=lost).count())


def _schedule(task: Task, schedule: Schedule) -> None:
    task.time_zone, task.cron, task.run_at = schedule.time_zone, schedule.cron, schedule.run_at
    task.due_at = None if task.paused else task.run_at or _next_run(task)


def _next_run(task: Task) -> int | None:
    """When its rule next comes due. None for a one-time task."""
    return next(iter(Schedule(task.time_zone, task.cron, None).runs_after(now_ms(), 1)), None)


def _send(task: Task, start: Start) -> UUID | None:
    """If the last run's prompt is still queued, no second one is added, so that runs do not pile up."""
    if not _is_queued(task, start):
        fields = prompts.text_fields(task.prompt, task) | prompts.zone_fields(task.time_zone)
        return sending.add_prompt(start, fields).receipt.workflow_id
    if live := turns.live(start.conversation):
        return live.uuid
    return start.answer_queue()


def _is_queued(task: Task, start: Start) -> bool:
    return branches.queued(start.conversation).filter(task=task).exists()
