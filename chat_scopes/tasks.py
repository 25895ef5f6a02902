"""The Celery tasks, which a worker finds through `autodiscover_tasks`."""

from importlib.util import find_spec
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.runtime import process, workers
from chat_scopes.upkeep import rounds


def run_turn(turn_id: int | None) -> None:
    process.current().runner.run_sent(turn_id)


def run_upkeep() -> None:
    rounds.run()
    rounds.clean_up()


def start_upkeep(**kwargs: Any) -> None:
    if conf().RUNNER == "celery":
        rounds.start()


def start_upkeep_unless_forking(sender: Any, **kwargs: Any) -> None:
    """A prefork pool's children do the upkeep. A thread in their parent could hold a lock as the next one is forked."""
    from celery.concurrency import prefork

    if not isinstance(sender.pool, prefork.TaskPool):
        start_upkeep()


def start_child(**kwargs: Any) -> None:
    process.current().has_own_exit_hook = True
    start_upkeep()


def shut_down_child(**kwargs: Any) -> None:
    """A prefork child skips Python's exit hooks. It may have yet to send a turn that one of its tasks began."""
    process.current().pools.finish_sending()
    process.shut_down()


if find_spec("celery"):  # Other task queues import every app's `tasks` too.
    from celery import shared_task, signals

    shared_task(run_turn, name=workers.CELERY_TASK, ignore_result=True)
    shared_task(run_upkeep, name="chat_scopes.upkeep", ignore_result=True)
    signals.worker_ready.connect(start_upkeep_unless_forking)
    signals.worker_process_init.connect(start_child)
    signals.worker_process_shutdown.connect(shut_down_child)
