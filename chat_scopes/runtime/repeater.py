"""A thread that does one job at intervals, whatever goes wrong."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connections

logger = logging.getLogger("chat_scopes")

STOP_SECONDS = 2.0


class Repeater:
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
                job()
                failing = False
            except Exception:  # Warn once for an outage, not every second.
                logger.log(logging.DEBUG if failing else logging.WARNING, "%s failed", self._name, exc_info=True)
                failing = True
            due = max(due + self._seconds(), time.monotonic())
        connections.close_all()
