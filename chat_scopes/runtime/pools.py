"""Where blocking work runs. Every pool is bounded, so database connections are too."""

import asyncio
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from inspect import iscoroutinefunction
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from asgiref.sync import async_to_sync, sync_to_async
from django.db import InterfaceError, OperationalError, connection, connections

from chat_scopes.conf import conf

P = ParamSpec("P")
T = TypeVar("T")

SIZES = {"service": 4, "store": 3, "broker": 1}
STALE_CONNECTIONS = 100
RETRY_SECONDS = 0.25

# Set by `chat_scopes.testing`: a test's rows are visible on the test's own thread only.
on_calling_thread: ContextVar[bool] = ContextVar("on_calling_thread", default=False)


@cache
def pool(name: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(SIZES.get(name) or conf().TOOL_THREADS, thread_name_prefix=f"chat-scopes-{name}")


def _after_fork() -> None:
    pool.cache_clear()
    # A server that loads the site and then forks has run upkeep, and its child must not share those connections.
    if postgresql := sys.modules.get("django.db.backends.postgresql.base"):
        postgresql.DatabaseWrapper._connection_pools.clear()


os.register_at_fork(after_in_child=_after_fork)


def with_database(work: Callable[[], T]) -> T:
    """Run on one of our threads as Django runs a request: on a sound connection, which is given back afterwards."""
    try:
        # After a database restart, a pool hands out each of its dead connections once.
        for _ in range(STALE_CONNECTIONS if connection.vendor != "sqlite" else 0):
            connection.ensure_connection()
            if connection.is_usable():
                break
            connection.close()
        return work()
    finally:
        for opened in connections.all(initialized_only=True):
            # Opening an SQLite file costs more than our queries, and keeping it open costs no server anything.
            if opened.vendor != "sqlite" or opened.errors_occurred:
                opened.close_if_unusable_or_obsolete()
            opened.queries_log.clear()


async def run_in(name: str, work: Callable[[], T]) -> T:
    if on_calling_thread.get():
        return await sync_to_async(work)()
    return await asyncio.get_running_loop().run_in_executor(pool(name), with_database, work)


async def in_store(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For our own queries, which must not wait behind host code."""
    return await run_in("store", partial(work, *args, **kwargs))


async def persistently(work: Callable[..., T], *args: Any, pool: str = "store") -> T:
    """For work that is safe to repeat: it outlasts a database that is busy or restarting, for one lease."""
    deadline = time.monotonic() + conf().LEASE_SECONDS
    while True:
        try:
            return await run_in(pool, partial(work, *args))
        except (OperationalError, InterfaceError):
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(RETRY_SECONDS)


async def in_service(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that calls the host's short hooks, such as `ACCESS`."""
    return await run_in("service", partial(work, *args, **kwargs))


def call_hook(hook: Callable[..., Any], *args: Any) -> Any:
    return async_to_sync(hook)(*args) if iscoroutinefunction(hook) else hook(*args)


async def await_hook(hook: Callable[..., Any], *args: Any) -> Any:
    return await (hook if iscoroutinefunction(hook) else sync_to_async(hook))(*args)


class Lane(Executor):
    """One user's share of the tool threads, so that their blocking tools leave threads for everyone else."""

    _by_user: "WeakValueDictionary[Any, Lane]" = WeakValueDictionary()

    @classmethod
    def of(cls, user_id: Any) -> "Lane":
        return cls._by_user.setdefault(user_id, cls())

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free = max(1, conf().TOOL_THREADS // 3)
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._waiting.append((future, partial(fn, *args, **kwargs)))
            self._advance()
        return future

    def _advance(self) -> None:
        if self._free and self._waiting:
            self._free -= 1
            future, work = self._waiting.popleft()
            pool("tools").submit(self._run, future, work)

    def _run(self, future: Future[T], work: Callable[[], T]) -> None:
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        finally:
            with self._lock:
                self._free += 1
                self._advance()
            connections.close_all()
