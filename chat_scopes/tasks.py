"""Celery's side. Only a worker imports this module, through `autodiscover_tasks`."""

from typing import Any

from celery import shared_task
from celery.signals import worker_ready

from chat_scopes import runner
from chat_scopes.conf import conf
from chat_scopes.service import upkeep


@shared_task(name="chat_scopes.run_turn", ignore_result=True)  # type: ignore[untyped-decorator]
def run_turn(turn_id: int) -> None:
    """The task's thread only waits, so that Celery's concurrency and warm shutdown apply to turns."""
    runner.run_here(turn_id).result()


@shared_task(name="chat_scopes.upkeep", ignore_result=True)  # type: ignore[untyped-decorator]
def run_upkeep() -> None:
    upkeep.run()


@worker_ready.connect  # type: ignore[untyped-decorator]
def start_upkeep(**kwargs: Any) -> None:
    if conf().RUNNER == "celery":
        upkeep.start()
