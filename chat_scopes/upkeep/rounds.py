"""Upkeep: recovers the turns of dead processes, fires due tasks, and deletes what is no longer needed."""

import logging
import threading
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, lru_cache, partial

from django.apps import apps
from django.db.models import Q
from django.utils import timezone

from chat_scopes.backends import wiring
from chat_scopes.backends.thread_wrapper import wrap
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Probe, Turn
from chat_scopes.runtime import process
from chat_scopes.runtime.failures import timed_out
from chat_scopes.service import decisions, taking_over
from chat_scopes.store import deletion, figures, files, leases, probes, storage
from chat_scopes.store.database import OUTAGE, key_batches, unlocked, with_connection
from chat_scopes.store.endings import Ending
from chat_scopes.upkeep import due_tasks, orphans
from chat_scopes.upkeep.pending_work import DUE_TASK, EXPIRED_TURN, PROBE, Lookout
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.shapes import WAITING

logger = logging.getLogger("chat_scopes")

RETENTION_PER_ROUND = 1000
RETENTION_BATCH = 25  # Conversations in one transaction. On SQLite, every other writer waits for it.
COMMAND_SECONDS = 55  # How long `run` goes on firing tasks. It is meant to be called every minute.

_importing = threading.Lock()


def start() -> None:
    """Start upkeep in this process. A server calls this as it loads, since upkeep must not wait for a request."""
    lookout = Lookout()
    process.current().start(
        recovery=partial(_recovery_round, lookout),
        tasks=partial(_tasks_round, lookout),
        cleanup=lambda: with_connection(wrap(_cleanup_round)),
    )


def run() -> tuple[int, int]:
    """One round, safe in any number of processes at once. Returns how many turns and tasks it found due."""
    found = _recover_all(), due_tasks.fire_until_none_is_due(COMMAND_SECONDS)
    probes.answer(Probe.Target.UPKEEP)
    _sum_up(figures.last_settled_day())
    return found


def clean_up() -> int:
    """The slow part of upkeep: delete idle and orphaned conversations, and unused files. Counts the conversations."""
    days = conf().RETENTION_DAYS
    pruned = prune(days, RETENTION_PER_ROUND) if days else 0
    pruned += orphans.sweep()
    delete_files()
    decisions.fail_undecidable()
    _release_queues()
    taking_over.release_the_lost()
    return pruned


def _release_queues() -> None:
    """Nothing tells us when a member loses the scope, so look wherever a prompt or a task waits behind a call."""
    shared = Conversation.objects.filter(team_version__gt=0, has_live_turn=False, jobs__state__in=WAITING)
    held = shared.filter(Q(queued__gt=0) | Q(tasks__held_by="conflict", tasks__due_at__gt=0))
    for conversation in Conversation.objects.filter(pk__in=held.values("pk")):
        process.current().runner.release_queue(conversation)


def delete_files() -> None:
    """Delete the uploads that were never sent, and finish the deletions that a crash or an outage left undone."""
    files.delete_abandoned()
    storage.delete_due()


def prune(days: int, at_most: int | None = None) -> int:
    """Delete the conversations that were idle this long and have no task still to run. Their usage stays."""
    idle = Conversation.objects.filter(updated_at__lt=timezone.now() - timedelta(days=days), live_turn=None)
    idle = idle.exclude(tasks__due_at__gt=0)
    pruned = 0
    for keys in key_batches(idle, RETENTION_BATCH):
        wanted = keys if at_most is None else keys[: at_most - pruned]
        pruned += deletion.remove(idle.filter(pk__in=unlocked(Conversation, *wanted)))
        if pruned == at_most:
            break
    return pruned


def _recovery_round(lookout: Lookout) -> None:
    apps.ready_event.wait()  # A WSGI worker starts upkeep while Django is still loading.
    import_agents()
    if lookout.sees(EXPIRED_TURN):
        with_connection(wrap(_recover_all))


def _tasks_round(lookout: Lookout) -> None:
    apps.ready_event.wait()
    if lookout.sees(DUE_TASK):
        with_connection(wrap(partial(due_tasks.fire_all, process.TASKS_SECONDS)))
    if lookout.sees(PROBE):
        with_connection(partial(probes.answer, Probe.Target.UPKEEP))


def _cleanup_round() -> None:
    clean_up()
    _sum_up(figures.last_settled_day())


@cache
def import_agents() -> None:
    """Importing agents takes seconds, which the first turn after a deploy should not have to wait."""
    with _importing:  # Two threads that import one package can each see half of it.
        for settings in conf().SCOPES.values():
            with suppress(Exception):  # The kind's first turn will report it.
                wiring.wire(settings)


@lru_cache(maxsize=1)
def _sum_up(day: date) -> None:
    """Once a day in each process, so that the admin's overview finds the day summed."""
    figures.keep(day)


def _recover_all() -> int:
    expired = list(leases.expired())
    for turn in expired:
        try:
            _recover(turn)
        except OUTAGE:
            raise
        except Exception:
            logger.exception("upkeep failed for turn %s", turn.uuid)
    return len(expired)


def _recover(turn: Turn) -> None:
    """Deal with a turn whose lease has run out: end it if it was running, and offer it again if it is pending."""
    if not (unlocked(Conversation, turn.conversation_id) and unlocked(Turn, turn.pk)):
        return
    runner = process.current().runner
    if turn.status == Turn.Status.RUNNING or turn.stop_version is not None:
        interrupted = Ending(
            status=Turn.Status.INTERRUPTED,
            error_code="turn_interrupted",
            error_message=ErrorText("interrupted"),
            error_cause="The runner's lease ran out.",
        )
        runner.end(turn, interrupted, if_expired=True)
    elif timezone.now() - turn.created_at > timedelta(seconds=conf().MAX_TURN_SECONDS):
        runner.end(turn, timed_out(), if_expired=True)
    elif leases.write(leases.expired().filter(pk=turn.pk, status=Turn.Status.PENDING), lease_until=leases.renewed()):
        runner.dispatch(turn.pk)
