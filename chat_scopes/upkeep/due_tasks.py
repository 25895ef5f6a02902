"""Fires the tasks that are due, as fast as `MAX_RUNNING_TASKS` and people's own turns allow."""

import logging
import random
import time
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from chat_scopes.conf import conf
from chat_scopes.models import Allowance, Conversation, Task, Turn
from chat_scopes.runtime import process
from chat_scopes.service import schedules
from chat_scopes.store import task_rows
from chat_scopes.store.database import OUTAGE, unlocked
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.timing import now_ms

logger = logging.getLogger("chat_scopes")

TASKS_PER_ROUND = 5000
WAIT_SECONDS = 0.1
# A turn that has been pending for this long is waiting for a worker.
PENDING = timedelta(seconds=1)


def fire_until_none_is_due(seconds: float) -> int:
    """Like `fire_all`, but it comes back to the tasks that had to wait."""
    deadline, found = time.monotonic() + seconds, fire_all(seconds)
    while found and (left := deadline - time.monotonic()) > 0 and fire_all(left):
        time.sleep(WAIT_SECONDS)
    return found


def fire_all(seconds: float) -> int:
    """Fire tasks for at most this long, and return how many were due. Those that are left stay due."""
    due = Task.objects.filter(due_at__lte=now_ms()).order_by("due_at")[:TASKS_PER_ROUND]
    # Each process takes the tasks of one moment in an order of its own, so that they seldom want the same one.
    tasks = sorted(due.values_list("pk", "due_at", "owner"), key=lambda task: (task[1], random.random()))
    runner, deadline, running = process.current().runner, time.monotonic() + seconds, None
    for key, due_at, owner in tasks:
        if runner.stopping:
            break
        if running is None and (running := _wait_for_room(deadline)) is None:
            break
        if running.count(owner) < max(1, conf().MAX_RUNNING_TURNS // 2):  # Half is kept for their own prompts.
            _fire(key, due_at)
            running = None
    return len(tasks)


def _wait_for_room(deadline: float) -> list[Any] | None:
    """Return the owner of each task that is running, once another may start. None if that is not in this round."""
    while time.monotonic() < deadline:
        waits = Q(status=Turn.Status.PENDING, created_at__lt=timezone.now() - PENDING)
        live = Turn.objects.filter(Q(scheduled=True) | waits, live_for__gt=0)
        turns = list(live.values_list("scheduled", "actor"))
        if not all(scheduled for scheduled, _owner in turns):  # A person is waiting, and goes first.
            return None
        if len(turns) < conf().MAX_RUNNING_TASKS:
            return [owner for _scheduled, owner in turns]
        time.sleep(WAIT_SECONDS)
    return None


def _fire(key: int, due_at: int | None) -> None:
    task = Task.objects.filter(pk=key, due_at=due_at).select_related("conversation").first()
    if task is None or _is_locked(task):
        return
    try:
        schedules.fire(task)
    except OUTAGE:  # The fault may be this task's own, such as a timeout in `ACCESS`, so let the others go first.
        task_rows.move(task, now_ms())
        raise
    except Exception:
        logger.exception("upkeep failed for task %s", task.uuid)
        task_rows.pause(task, ErrorText("task_not_started"))


def _is_locked(task: Task) -> bool:
    """Such a task is skipped, so that a frozen process holds up no other. The next round tries again."""
    owner = task.owner_id
    owner_is_locked = not unlocked(Allowance, owner) and Allowance.objects.filter(pk=owner).exists()
    return owner_is_locked or not (unlocked(Conversation, task.conversation_id) and unlocked(Task, task.pk))
