"""The threads on which queries, hooks, tools, the storage and rendering run. Each pool is bounded."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.conf import conf
from chat_scopes.files.reading import Readers
from chat_scopes.runtime.lane import Lane
from chat_scopes.store import database
from chat_scopes.values import storage_threads

P = ParamSpec("P")
T = TypeVar("T")

# Runs a function on a thread: `await run(function, *args)`.
Run = Callable[..., Awaitable[Any]]

STORE_THREADS = 3
RENDER_THREADS = 4
STORAGE_THREADS = 32
RETRY_SECONDS = 0.25
# Work that no person waits for shares one lane, so that people's own goes first.
BACKGROUND = object()


class Pools:
    def __init__(self) -> None:
        self._connections: list[BaseDatabaseWrapper] = []
        self._render = ThreadPoolExecutor(RENDER_THREADS, "chat-scopes-render")
        self._pools: list[Executor] = [self._render]
        self._store = self._pool("store", STORE_THREADS)
        self.broker = ThreadPoolExecutor(1, "chat-scopes-broker")
        self._storage = ThreadPoolExecutor(STORAGE_THREADS, "chat-scopes-storage")
        self.readers = Readers()
        self._service_lanes: WeakValueDictionary[Any, Lane] = WeakValueDictionary()
        self._tool_lanes: WeakValueDictionary[Any, Lane] = WeakValueDictionary()
        self._storage_lanes: WeakValueDictionary[Any, Lane] = WeakValueDictionary()
        self._render_lanes: WeakValueDictionary[Any, Lane] = WeakValueDictionary()

    async def in_service(self, whose: Any, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that calls the host's short hooks, such as `ACCESS`. `whose` is a user's key, or `BACKGROUND`."""
        lane = self._service_lanes.setdefault(whose, Lane(self._service, conf().SERVICE_THREADS // 2))
        return await self.run(lane, partial(work, *args, **kwargs))

    def service_of(self, whose: Any) -> Run:
        return partial(self.in_service, whose)

    async def in_login(self, work: Callable[[], T]) -> T:
        """For a handshake, which must not wait behind the work of sockets that are open already."""
        return await self.run(self._login, work)

    async def in_store(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For our own queries, which must not wait behind the host's code."""
        return await self.run(self._store, partial(work, *args, **kwargs))

    async def run(self, pool: Executor, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(pool, database.with_connection, work)

    @asynccontextmanager
    async def for_agent_of(self, user_id: Any) -> AsyncIterator[None]:
        """Inside this block, `sync_to_async` and the async ORM run on this user's share of the tool threads.

        For the rest of the calling task, `in_storage` runs on their share of the storage threads.
        """
        storage_threads.runner.set(partial(self._in_storage, user_id))
        lane = Lane(self._tools, conf().TOOL_THREADS // 3, afterwards=connections.close_all)
        async with ThreadSensitiveContext(executor=self._tool_lanes.setdefault(user_id, lane)):
            yield

    async def _in_storage(self, user_id: Any, work: Callable[[], T]) -> T:
        """Through asgiref, so that a storage sees the context variables that `TURN_WRAPPER` has set."""
        lane = Lane(self._storage, STORAGE_THREADS // 4, afterwards=connections.close_all)
        lane = self._storage_lanes.setdefault(user_id, lane)
        owning = database.owning_connections()(work)
        return await sync_to_async(owning, thread_sensitive=False, executor=cast(ThreadPoolExecutor, lane))()

    def render_for(self, user_id: Any, work: Callable[..., T], *args: Any) -> Future[T]:
        """For making HTML of ended answers. A long one can take a second, so each user has one thread."""
        return self._render_lanes.setdefault(user_id, Lane(self._render, 1)).submit(work, *args)

    def finish_sending(self) -> None:
        """Wait until the broker's one thread has done what it was given."""
        self.broker.submit(lambda: None).result()

    def stop(self, *, wait: bool) -> None:
        """A server does not wait: a hook or a query may hang. Nobody waits for the tool or storage threads."""
        for pool in (*self._pools, self.broker):
            pool.shutdown(wait, cancel_futures=not wait)
        for connection in self._connections if wait else ():
            connection.inc_thread_sharing()
            connection.close()

    @cached_property
    def _service(self) -> Executor:
        return self._pool("service", conf().SERVICE_THREADS)

    @cached_property
    def _login(self) -> Executor:
        return self._pool("login", conf().SERVICE_THREADS)

    @cached_property
    def _tools(self) -> Executor:
        return ThreadPoolExecutor(conf().TOOL_THREADS, "chat-scopes-tools")

    def _pool(self, name: str, threads: int) -> Executor:
        self._pools.append(pool := ThreadPoolExecutor(threads, f"chat-scopes-{name}", self._note_connection))
        return pool

    def _note_connection(self) -> None:
        self._connections.append(database.connection())


async def through_outages(run: Run, work: Callable[..., T], *args: Any) -> T:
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
