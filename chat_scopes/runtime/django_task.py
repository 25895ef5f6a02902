"""The task that runs a turn on a worker of Django's tasks framework. It is imported only if `RUNNER` is "tasks"."""

from typing import TYPE_CHECKING

import django
from django.conf import settings

from chat_scopes.runtime import process

if TYPE_CHECKING or django.VERSION >= (6, 0):
    from django.tasks import task, task_backends
    from django.tasks.backends.immediate import ImmediateBackend
else:
    from django_tasks import task, task_backends
    from django_tasks.backends.immediate import ImmediateBackend

# A host gives turns their own workers with an entry of this name in `TASKS`.
BACKEND = "chat_scopes" if "chat_scopes" in getattr(settings, "TASKS", {}) else "default"
_queues = task_backends[BACKEND].queues or {"default"}


@task(backend=BACKEND, queue_name="default" if "default" in _queues else min(_queues))
def run_turn(turn_id: int | None) -> None:
    process.current().runner.run_sent(turn_id)


def is_immediate() -> bool:
    return isinstance(run_turn.get_backend(), ImmediateBackend)
