"""The event loop on which turns run. It has a thread of its own, so a turn outlives the request that started it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")

STOP_SECONDS = 1.0


class BackgroundLoop:
    """Its methods may be called from any thread. What they start sees none of the caller's context variables."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name="chat-scopes-loop", daemon=True)
        self._stopping = False

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            return self._loop

    def call(self, callback: Callable[..., Any], *args: Any) -> None:
        if not self._stopping:
            self.get().call_soon_threadsafe(callback, *args, context=Context())

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return Context().run(asyncio.run_coroutine_threadsafe, work, self.get())

    def stop(self) -> None:
        """Cancel the tasks that remain. A loop that the host's code has blocked is left behind."""
        if self._loop and not self._stopping:
            self._stopping = True
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(2 * STOP_SECONDS)

    def _run(self) -> None:
        loop = self.get()
        while not self._stopping:
            with suppress(SystemExit, KeyboardInterrupt):  # A tool that raises these fails only its own turn.
                loop.run_forever()
        if tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.wait(tasks, timeout=STOP_SECONDS))
        loop.close()
