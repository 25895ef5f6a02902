"""What must happen with nobody asking: dead turns are recovered, due tasks fire, old rows go."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import Any

from django.db import InterfaceError, OperationalError
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.backends import wiring
from chat_scopes.conf import conf
from chat_scopes.models import Allowance, Conversation, Task, Turn
from chat_scopes.policy import limits
from chat_scopes.policy.scopes import all_kinds
from chat_scopes.runtime import loop as engine
from chat_scopes.runtime import runner
from chat_scopes.runtime.pools import with_database
from chat_scopes.runtime.running_turn import timed_out
from chat_scopes.service import conversations
from chat_scopes.service import schedules as tasks
from chat_scopes.store import leases
from chat_scopes.store.locking import free
from chat_scopes.store.turns import Outcome

logger = logging.getLogger("chat_scopes")


def start() -> None:
    """Called by a server as it loads: daphne has no start-up event, and upkeep must not wait for a request."""
    runner.stay_on()
    if conf().UPKEEP:
        engine.repeat("upkeep", lambda: 1.0, _tick)


def _tick() -> None:
    _import_agents()
    with_database(run)


@cache
def _import_agents() -> None:
    """It takes seconds, which the first turn after a deploy should not have to wait. That turn reports a failure."""
    for kind in all_kinds():
        with suppress(Exception):
            if not wiring.is_generator(wiring.agent_of(kind)):
                import_module("chat_scopes.backends.pydantic_ai.backend")


def run() -> tuple[int, int]:
    """Safe in any number of processes at once. Returns how many turns and tasks it found due."""
    due = Task.objects.filter(due_at__lte=limits.now_ms()).select_related("conversation")
    return _each(leases.expired(), _recover), _each(due, _fire)


def prune(days: int) -> int:
    """Delete the conversations that were idle this long and have no task still to run. Their usage stays."""
    idle = Conversation.objects.filter(updated_at__lt=timezone.now() - timedelta(days=days), live_turn=None)
    return conversations.remove(idle.exclude(tasks__due_at__gt=0))


def _each(rows: Iterable[Any], handle: Callable[[Any], None]) -> int:
    rows = list(rows)
    for row in rows:
        try:
            handle(row)
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("upkeep failed for %s %s", row._meta.model_name, row.uuid)
    return len(rows)


def _recover(turn: Turn) -> None:
    if not (free(Conversation, turn.conversation_id) and free(Turn, turn.pk)):
        return
    if turn.status == Turn.Status.RUNNING or turn.stop_version is not None:
        interrupted = Outcome(
            status=Turn.Status.INTERRUPTED,
            error_code="turn_interrupted",
            error_message=_("The answer was interrupted by a restart."),
            error_cause="The runner's lease ran out.",
        )
        runner.finish(turn, interrupted, if_expired=True)
    elif timezone.now() - turn.created_at > timedelta(seconds=conf().MAX_TURN_SECONDS):
        runner.finish(turn, timed_out(), if_expired=True)
    elif leases.write(leases.expired().filter(pk=turn.pk, status=Turn.Status.PENDING), lease_until=leases.renewed()):
        runner.hand_over(turn)


def _fire(task: Task) -> None:
    owner = task.conversation.owner_id
    owner_is_busy = not free(Allowance, owner) and Allowance.objects.filter(pk=owner).exists()
    if owner_is_busy or not (free(Conversation, task.conversation_id) and free(Task, task.pk)):
        return
    try:
        tasks.fire(task)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        tasks.pause(task, _("Paused because it could not be started."))
        raise
