"""Runs blocking work inside the host's `THREAD_WRAPPER`, on the thread that does the work.

Our threads serve one call after another, as a server's do, but no middleware resets what a call has left on them.
"""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from functools import partial
from typing import ParamSpec, TypeVar

from django.utils.module_loading import import_string

from chat_scopes.conf import conf
from chat_scopes.values.context import TurnContext

P = ParamSpec("P")
T = TypeVar("T")

current_turn: ContextVar[TurnContext | None] = ContextVar("chat_scopes_turn", default=None)


def wrap(work: Callable[[], T]) -> Callable[[], T]:
    """Call this before the work leaves for its thread, where the turn that it belongs to is no longer known."""
    path, context = conf().THREAD_WRAPPER, current_turn.get()
    if path is None:
        return work

    def wrapped() -> T:
        with import_string(path)(context):
            return work()

    return wrapped


class WrappingExecutor(Executor):
    def __init__(self, threads: Executor) -> None:
        self._threads = threads

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._threads.submit(wrap(partial(fn, *args, **kwargs)))
