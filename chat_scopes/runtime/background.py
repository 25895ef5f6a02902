"""The two kinds of thread that run for as long as the process: event loops, and jobs that repeat."""

import asyncio
import logging
import sys
import threading
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import aclosing, suppress
from contextvars import Context
from queue import SimpleQueue
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.db import connections

logger = logging.getLogger("chat_scopes")

T = TypeVar("T")

CANCEL_SECONDS = 1.0  # How long the loop's cancelled tasks may take to end.
STOP_SECONDS = 2.0  # How long `stop` waits for a thread.


def _require_real_threads() -> None:
    """Greenlets share one thread. With an event loop on it, Django would refuse every query of the host's own views."""
    gevent, eventlet = sys.modules.get("gevent.monkey"), sys.modules.get("eventlet.patcher")
    if (gevent and gevent.is_module_patched("threading")) or (eventlet and eventlet.is_monkey_patched("thread")):
        raise ImproperlyConfigured(
            "chat_scopes cannot run under gevent or eventlet. Use gunicorn's gthread workers, or Celery's threads pool."
        )


class BackgroundLoop:
    """An event loop with a thread of its own, so that a turn outlives the request that started it.

    Its methods may be called from any thread. What they start sees none of the caller's context variables.
    """

    def __init__(self, name: str = "loop") -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name=f"chat-scopes-{name}", daemon=True)
        self._stopping = False

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                _require_real_threads()
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return self._loop

    def call(self, callback: Callable[..., Any], *args: Any) -> None:
        if not self._stopping:
            self.get().call_soon_threadsafe(callback, *args, context=Context())

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return Context().run(asyncio.run_coroutine_threadsafe, work, self.get())

    def iterate(self, items: AsyncGenerator[T, None]) -> Iterator[T]:
        """Run a generator on the loop, as one task that stays one item ahead at most. Closing this cancels the task."""
        handed: SimpleQueue[tuple[T, Future[None]] | None] = SimpleQueue()

        async def hand_over() -> None:
            async with aclosing(items):
                async for item in items:
                    taken: Future[None] = Future()
                    taken.set_running_or_notify_cancel()  # So that only the other thread settles it.
                    handed.put((item, taken))
                    await asyncio.wrap_future(taken)

        task = self.submit(hand_over())
        task.add_done_callback(lambda _task: handed.put(None))
        try:
            for item, taken in iter(handed.get, None):
                taken.set_result(None)
                yield item
            task.result()
        finally:
            task.cancel()

    def stop(self) -> None:
        """Cancel the tasks that remain. A loop that the host's code has blocked is left behind."""
        if self._loop and not self._stopping:
            self._stopping = True
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(STOP_SECONDS)

    def _run(self) -> None:
        loop = self.get()
        while not self._stopping:
            with suppress(SystemExit, KeyboardInterrupt):  # A tool that raises these fails only its own turn.
                loop.run_forever()
        if tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.wait(tasks, timeout=CANCEL_SECONDS))
        loop.close()


class Repeater:
    """A thread that does one job at intervals, whatever goes wrong."""

    def __init__(self, name: str, seconds: Callable[[], float]) -> None:
        self._name, self._seconds = name, seconds
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()

    def start(self, job: Callable[[], object]) -> None:
        """Calling it again does nothing."""
        with self._lock:
            if self._thread is None:
                name = f"chat-scopes-{self._name}"
                self._thread = threading.Thread(target=self._repeat, args=(job,), name=name, daemon=True)
                self._thread.start()

    def stop(self, patience: float = STOP_SECONDS) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join(patience)

    def _repeat(self, job: Callable[[], object]) -> None:
        failing, due = False, time.monotonic() + self._seconds()
        while not self._stopped.wait(due - time.monotonic()):
            try:
                _require_real_threads()  # Else upkeep would take turns that this process cannot run.
                job()
                failing = False
            except Exception:  # Warn once for an outage, not every second.
                logger.log(logging.DEBUG if failing else logging.WARNING, "%s failed", self._name, exc_info=True)
                failing = True
            due = max(due + self._seconds(), time.monotonic())
        connections.close_all()
