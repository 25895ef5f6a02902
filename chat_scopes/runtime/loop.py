"""The event loop on which this process runs turns. It has a thread of its own, so it outlives any request."""

import asyncio
import contextvars
import logging
import os
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

logger = logging.getLogger("chat_scopes")

_lock = threading.RLock()
_threads: set[str] = set()
_loop: asyncio.AbstractEventLoop | None = None
_tasks: set[asyncio.Task[Any]] = set()


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_run, args=(_loop,), name="chat-scopes-engine", daemon=True).start()
        return _loop


def _run(engine: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A tool that raises these fails its own turn only.
            engine.run_forever()


def call(callback: Callable[..., Any], *args: Any) -> None:
    """Call on the engine from any thread, with none of the caller's context variables."""
    loop().call_soon_threadsafe(callback, *args, context=contextvars.Context())


def spawn(work: Coroutine[Any, Any, T], name: str) -> asyncio.Task[T]:
    """Start a task on the running loop that is held until it ends, and whose failure is logged."""
    task = asyncio.create_task(work, name=f"chat-scopes {name}")
    _tasks.add(task)
    task.add_done_callback(_reap)
    return task


def _reap(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        logger.error("%s failed", task.get_name(), exc_info=error)


def repeat(name: str, seconds: Callable[[], float], work: Callable[[], object]) -> None:
    """Start, once per process, a thread that does this work at intervals whatever goes wrong."""

    def run() -> None:
        failing, due = False, time.monotonic()
        while True:
            due = max(due + seconds(), time.monotonic())
            time.sleep(max(0, due - time.monotonic()))
            try:
                work()
                failing = False
            except Exception:
                logger.log(logging.DEBUG if failing else logging.WARNING, "%s failed", name, exc_info=True)
                failing = True

    with _lock:
        if name not in _threads:
            _threads.add(name)
            threading.Thread(target=run, name=f"chat-scopes-{name}", daemon=True).start()


def _forget_threads() -> None:
    global _lock, _loop
    _lock, _loop = threading.RLock(), None
    _threads.clear()


os.register_at_fork(after_in_child=_forget_threads)
