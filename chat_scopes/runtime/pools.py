"""A process's three thread pools, and the lanes that divide them.

- The store pool runs our own queries, so that they never wait behind the host's code.
- The service pool has a lane for the service and the host's short hooks, and one for handshakes.
- The blocking pool has a lane each for tools, the file storage and rendering. Its threads keep no database connection.

A pool has as many threads as its lanes together, so a full lane holds up no other. Within a lane, each user has a
narrower lane of their own, which the limiter keeps. All work runs inside the host's `THREAD_WRAPPER`.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.backends.thread_wrapper import WrappingExecutor, wrap
from chat_scopes.conf import conf
from chat_scopes.files.reader_process import Readers
from chat_scopes.policy.limits import Limiter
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
# Stands in for a user's key. All work that no person waits for gets one user's share.
BACKGROUND = object()


class Lane(Executor):
    """Uses at most `threads` threads of a pool or of a wider lane. More work waits here, in nobody else's way."""

    def __init__(self, pool: Executor, threads: int, afterwards: Callable[[], None] | None = None) -> None:
        """A lane has at least one thread. `afterwards` runs on the thread after each piece of work."""
        self._pool, self._afterwards = pool, afterwards
        self._lock = threading.Lock()
        self.threads = self._free = max(1, threads)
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
        try:
            if self._afterwards:
                self._afterwards()
        finally:
            with self._lock:
                self._free += 1
                self._start_next()


class Lanes(NamedTuple):
    hooks: Lane
    handshakes: Lane
    tools: Lane
    storage: Lane
    rendering: Lane


class Pools:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._connections: list[BaseDatabaseWrapper] = []
        self._store = ThreadPoolExecutor(STORE_THREADS, "chat-scopes-store", self._note_connection)
        self.broker = ThreadPoolExecutor(1, "chat-scopes-broker")  # One thread sends turns to workers, in order.
        self._awaited_at_stop = [self._store, self.broker]
        self.readers = Readers()

    @cached_property
    def _lanes(self) -> Lanes:
        """Made at first use, since the settings may not be loaded when this module is imported."""
        hooks, tools = conf().SERVICE_THREADS, conf().TOOL_THREADS
        service = ThreadPoolExecutor(2 * hooks, "chat-scopes-service", self._note_connection)
        blocking = ThreadPoolExecutor(tools + STORAGE_THREADS + RENDER_THREADS, "chat-scopes-blocking")
        self._awaited_at_stop.append(service)
        return Lanes(
            hooks=Lane(service, hooks),
            handshakes=Lane(service, hooks),
            tools=Lane(blocking, tools, afterwards=connections.close_all),
            storage=Lane(blocking, STORAGE_THREADS, afterwards=connections.close_all),
            rendering=Lane(blocking, RENDER_THREADS, afterwards=connections.close_all),
        )

    async def in_store(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(self._store, partial(work, *args, **kwargs))

    async def in_service(self, whose: Any, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that calls the host's short hooks, such as `ACCESS`. `whose` is a user's key, or `BACKGROUND`."""
        return await self.run(self._share(whose, self._lanes.hooks, 2), partial(work, *args, **kwargs))

    def service_of(self, whose: Any) -> Run:
        return partial(self.in_service, whose)

    async def in_login(self, work: Callable[[], T]) -> T:
        """For a handshake, which must not wait behind the work of sockets that are open already."""
        return await self.run(self._lanes.handshakes, work)

    async def run(self, pool: Executor, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(pool, database.with_connection, wrap(work))

    @asynccontextmanager
    async def for_agent_of(self, user_id: Any) -> AsyncIterator[None]:
        """Inside this block, `sync_to_async` and the async ORM run on this user's share of the tool threads.

        For the rest of the calling task, `in_storage` runs on their share of the storage threads.
        """
        storage_threads.runner.set(partial(self._in_storage, user_id))
        async with ThreadSensitiveContext(executor=WrappingExecutor(self._share(user_id, self._lanes.tools, 3))):
            yield

    def render_for(self, user_id: Any, work: Callable[..., T], *args: Any) -> Future[T]:
        """For making HTML of ended answers. A long one can take a second, so each user has one thread."""
        return WrappingExecutor(self._share(user_id, self._lanes.rendering, RENDER_THREADS)).submit(work, *args)

    def finish_sending(self) -> None:
        """Wait until every turn that was given to the broker's thread has been sent."""
        self.broker.submit(lambda: None).result()

    def stop(self, *, wait: bool) -> None:
        """A server does not wait, since a hook or a query may hang. Nobody waits for the blocking pool."""
        for pool in self._awaited_at_stop:
            pool.shutdown(wait, cancel_futures=not wait)
        for connection in self._connections if wait else ():
            connection.inc_thread_sharing()
            connection.close()

    async def _in_storage(self, user_id: Any, work: Callable[[], T]) -> T:
        """This goes through asgiref, so that a storage sees the context variables that `TURN_WRAPPER` has set."""
        lane = cast(ThreadPoolExecutor, WrappingExecutor(self._share(user_id, self._lanes.storage, 4)))
        return await sync_to_async(database.owning_connections()(work), thread_sensitive=False, executor=lane)()

    def _share(self, user_id: Any, lane: Lane, parts: int) -> Lane:
        """The user's own lane, which takes one of this many equal parts of `lane`."""
        return self._limiter.share(user_id, lane, lambda: Lane(lane, lane.threads // parts))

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
