"""Celery's side, which a worker finds through `autodiscover_tasks`."""

from importlib.util import find_spec
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.runtime import runner
from chat_scopes.service import maintenance as upkeep


def run_turn(turn_id: int) -> None:
    """The task's thread only waits, so that Celery's concurrency and warm shutdown apply to turns."""
    runner.run_here(turn_id).result()


def run_upkeep() -> None:
    upkeep.run()


def start_upkeep(**kwargs: Any) -> None:
    if conf().RUNNER == "celery":
        upkeep.start()


if find_spec("celery"):  # Other task queues import every app's `tasks` too.
    from celery import shared_task, signals

    shared_task(run_turn, name="chat_scopes.run_turn", ignore_result=True)
    shared_task(run_upkeep, name="chat_scopes.upkeep", ignore_result=True)
    signals.worker_ready.connect(start_upkeep)
