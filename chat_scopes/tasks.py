"""The Celery tasks, which a worker finds through `autodiscover_tasks`."""

from importlib.util import find_spec
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.runtime import process
from chat_scopes.service import maintenance


def run_turn(turn_id: int) -> None:
    """The turn runs on the worker's event loop. This waits for it, so Celery's concurrency and shutdown apply."""
    process.current().runner.run_pending(turn_id).result()


def run_upkeep() -> None:
    maintenance.run()


def start_upkeep(**kwargs: Any) -> None:
    if conf().RUNNER == "celery":
        maintenance.start()


if find_spec("celery"):  # Other task queues import every app's `tasks` too.
    from celery import shared_task, signals

    shared_task(run_turn, name="chat_scopes.run_turn", ignore_result=True)
    shared_task(run_upkeep, name="chat_scopes.upkeep", ignore_result=True)
    signals.worker_ready.connect(start_upkeep)
