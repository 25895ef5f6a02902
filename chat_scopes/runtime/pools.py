"""The threads on which blocking work runs. Every pool is bounded, and so database connections are too."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from functools import cached_property, partial
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from asgiref.sync import ThreadSensitiveContext
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.conf import conf
from chat_scopes.files.reading import Readers
from chat_scopes.store import database

P = ParamSpec("P")
T = TypeVar("T")

SERVICE_THREADS = 4
STORE_THREADS = 3
RETRY_SECONDS = 0.25


class Pools:
    def __init__(self) -> None:
        self._connections: list[BaseDatabaseWrapper] = []
        self._service = ThreadPoolExecutor(SERVICE_THREADS, "chat-scopes-service", self._note_connection)
        self._store = ThreadPoolExecutor(STORE_THREADS, "chat-scopes-store", self._note_connection)
        self.broker = ThreadPoolExecutor(1, "chat-scopes-broker")
        self.readers = Readers()
        self._lanes: WeakValueDictionary[Any, Lane] = WeakValueDictionary()

    async def in_service(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that calls the host's short hooks, such as `ACCESS`."""
        return await self.run(self._service, partial(work, *args, **kwargs))

    async def in_store(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For our own queries, which must not wait behind the host's code."""
        return await self.run(self._store, partial(work, *args, **kwargs))

    async def run(self, pool: Executor, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(pool, database.with_connection, work)

    def for_agent_of(self, user_id: Any) -> AbstractAsyncContextManager[Any]:
        """Inside this block, `sync_to_async` and the async ORM run on this user's share of the tool threads."""
        return ThreadSensitiveContext(executor=self._lanes.setdefault(user_id, Lane(self._tools)))

    def finish_sending(self) -> None:
        """Wait until the broker's one thread has done what it was given."""
        self.broker.submit(lambda: None).result()

    def stop(self, *, wait: bool) -> None:
        """A server does not wait: a hook or a query may hang. Nobody waits for the tool threads."""
        for pool in (self._service, self._store, self.broker):
            pool.shutdown(wait, cancel_futures=not wait)
        for connection in self._connections if wait else ():
            connection.inc_thread_sharing()
            connection.close()

    @cached_property
    def _tools(self) -> Executor:
        return ThreadPoolExecutor(conf().TOOL_THREADS, "chat-scopes-tools")

    def _note_connection(self) -> None:
        self._connections.append(database.connection())


async def through_outages(run: Callable[..., Awaitable[Any]], work: Callable[..., T], *args: Any) -> T:
    """Await `run(work, *args)`, and repeat it for up to one lease while the database is busy or restarting."""
    deadline = time.monotonic() + conf().LEASE_SECONDS
    while True:
        try:
            result: T = await run(work, *args)
            return result
        except database.OUTAGE:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(RETRY_SECONDS)


class Lane(Executor):
    """Lets one user take at most a third of the tool threads, so that their blocking tools leave some for others."""

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._free = max(1, conf().TOOL_THREADS // 3)
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._waiting.append((future, partial(fn, *args, **kwargs)))
            self._start_next()
        return future

    def _start_next(self) -> None:
        if self._free and self._waiting:
            self._free -= 1
            future, work = self._waiting.popleft()
            self._pool.submit(self._run, future, work)

    def _run(self, future: Future[T], work: Callable[[], T]) -> None:
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        finally:
            with self._lock:
                self._free += 1
                self._start_next()
            connections.close_all()
