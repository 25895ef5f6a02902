"""Upkeep: recovers the turns of dead processes, fires due tasks, and deletes old conversations if asked."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, lru_cache, partial
from itertools import chain, islice
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_noop

from chat_scopes.backends import wiring
from chat_scopes.conf import conf
from chat_scopes.models import Allowance, Conversation, Probe, Task, Turn
from chat_scopes.runtime import process
from chat_scopes.runtime.failures import timed_out
from chat_scopes.service import conversations, firing
from chat_scopes.store import figures, files, leases, probes, storage
from chat_scopes.store.database import OUTAGE, key_batches, unlocked, with_connection
from chat_scopes.store.endings import Ending
from chat_scopes.values.timing import now_ms

logger = logging.getLogger("chat_scopes")

RETENTION_PER_ROUND = 1000


def start() -> None:
    """Start upkeep in this process. A server calls this as it loads, since upkeep must not wait for a request."""
    process.current().start(_tick, partial(with_connection, clean_up))


def run() -> tuple[int, int]:
    """One round, safe in any number of processes at once. Returns how many turns and tasks it found due."""
    due = Task.objects.filter(due_at__lte=now_ms()).select_related("conversation")
    found = _each(leases.expired(), _recover), _each(due, _fire)
    probes.answer(Probe.Target.UPKEEP)
    _sum_up(figures.last_settled_day())
    return found


def clean_up() -> int:
    """The slow part of upkeep: apply `RETENTION_DAYS` and delete unused files. Returns how many conversations went."""
    days = conf().RETENTION_DAYS
    pruned = prune(days, RETENTION_PER_ROUND) if days else 0
    delete_files()
    return pruned


def delete_files() -> None:
    """Delete the uploads that were never sent, and finish the deletions that a crash or an outage left undone."""
    files.delete_abandoned()
    storage.delete_due()


def prune(days: int, at_most: int | None = None) -> int:
    """Delete the conversations that were idle this long and have no task still to run. Their usage stays."""
    idle = Conversation.objects.filter(updated_at__lt=timezone.now() - timedelta(days=days), live_turn=None)
    idle = idle.exclude(tasks__due_at__gt=0)
    keys = islice(chain.from_iterable(key_batches(idle)), at_most)
    return sum(conversations.remove(idle.filter(pk=key)) for key in keys if unlocked(Conversation, key))


def _tick() -> None:
    _import_agents()
    with_connection(run)


@cache
def _import_agents() -> None:
    """Importing agents takes seconds, which the first turn after a deploy should not have to wait."""
    for settings in conf().SCOPES.values():
        with suppress(Exception):  # The kind's first turn will report it.
            wiring.wire(settings)


@lru_cache(maxsize=1)
def _sum_up(day: date) -> None:
    """Once a day in each process, so that the admin's overview finds the day summed."""
    figures.keep(day)


def _each(rows: Iterable[Any], handle: Callable[[Any], None]) -> int:
    rows = list(rows)
    for row in rows:
        try:
            handle(row)
        except OUTAGE:
            raise
        except Exception:
            logger.exception("upkeep failed for %s %s", row._meta.model_name, row.uuid)
    return len(rows)


def _recover(turn: Turn) -> None:
    """Deal with a turn whose lease has run out: end it if it was running, and offer it again if it is pending."""
    if not (unlocked(Conversation, turn.conversation_id) and unlocked(Turn, turn.pk)):
        return
    runner = process.current().runner
    if turn.status == Turn.Status.RUNNING or turn.stop_version is not None:
        interrupted = Ending(
            status=Turn.Status.INTERRUPTED,
            error_code="turn_interrupted",
            error_message=gettext_noop("The answer was interrupted by a restart."),
            error_cause="The runner's lease ran out.",
        )
        runner.end(turn, interrupted, if_expired=True)
    elif timezone.now() - turn.created_at > timedelta(seconds=conf().MAX_TURN_SECONDS):
        runner.end(turn, timed_out(), if_expired=True)
    elif leases.write(leases.expired().filter(pk=turn.pk, status=Turn.Status.PENDING), lease_until=leases.renewed()):
        runner.dispatch(turn.pk)


def _fire(task: Task) -> None:
    """Skip a task whose rows are locked, so that a frozen process holds up no other. The next round tries again."""
    owner = task.conversation.owner_id
    owner_is_locked = not unlocked(Allowance, owner) and Allowance.objects.filter(pk=owner).exists()
    if owner_is_locked or not (unlocked(Conversation, task.conversation_id) and unlocked(Task, task.pk)):
        return
    try:
        firing.fire(task)
    except OUTAGE:
        raise
    except Exception:
        firing.pause(task, gettext_noop("Paused because it could not be started."))
        raise
