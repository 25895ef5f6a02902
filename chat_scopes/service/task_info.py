"""A task as its owner sees it."""

import json
from hashlib import sha256

from django.utils.translation import gettext as _

from chat_scopes.models import Task
from chat_scopes.store import jobs
from chat_scopes.values.schedule_words import in_words
from chat_scopes.values.sentences import translate
from chat_scopes.values.shapes import TaskInfo
from chat_scopes.values.timing import Schedule

RUNS_SHOWN = 5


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
        revision=revision(task),
    )


def revision(task: Task) -> str:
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
    if jobs.awaits_decision(task.conversation):
        return _("A run is held up until you give the approval or answer that the conversation is waiting for.")
    return None
