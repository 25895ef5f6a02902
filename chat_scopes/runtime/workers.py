"""Sends turns to the host's task queue, which is Celery or Django's tasks framework. Only a turn's id travels."""

import logging
from functools import partial

from chat_scopes.conf import conf
from chat_scopes.store import database

logger = logging.getLogger("chat_scopes")

CELERY_TASK = "chat_scopes.run_turn"
AFTER_TURN_SECONDS = 120  # For storing the ending, and for a title that is still being written.


def in_use() -> bool:
    """A queue that runs each task at once has no workers. Turns then run inline, and do not block the request."""
    if conf().RUNNER == "celery":
        from celery import current_app

        return not current_app.conf.task_always_eager
    if conf().RUNNER == "tasks":
        from chat_scopes.runtime import django_task

        return not django_task.is_immediate()
    return False


def send(turn_id: int | None) -> None:
    """A worker passes the id to `Runner.run_sent`. The smoke test sends None."""
    if conf().RUNNER == "tasks":
        from chat_scopes.runtime import django_task

        database.with_connection(partial(django_task.run_turn.enqueue, turn_id))
        return
    from celery import current_app

    # A turn keeps its own time limit. The worker's limits are meant for the host's tasks, so these replace them.
    soft = conf().MAX_TURN_SECONDS + AFTER_TURN_SECONDS
    limits = {"soft_time_limit": soft, "time_limit": soft + conf().LEASE_SECONDS}
    current_app.send_task(CELERY_TASK, (turn_id,), retry=False, ignore_result=True, **limits)


def offer(turn_id: int) -> None:
    try:
        send(turn_id)
    except Exception as error:
        logger.warning("the broker did not take a turn, which will be sent again: %r", error)
