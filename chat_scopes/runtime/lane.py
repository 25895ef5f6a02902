"""One user's share of a thread pool. What exceeds it waits here, where it is in nobody else's way."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Lane(Executor):
    def __init__(self, pool: Executor, threads: int, afterwards: Callable[[], None] | None = None) -> None:
        """It takes at least one thread. `afterwards` runs on the thread after each piece of work."""
        self._pool, self._afterwards = pool, afterwards
        self._lock = threading.Lock()
        self._free = max(1, threads)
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
            if self._afterwards:
                self._afterwards()
