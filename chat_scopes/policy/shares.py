"""Each user's share of one process: how many sockets they hold, and how fast they may read conversations."""

import threading
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakValueDictionary

from cachetools import TTLCache

from chat_scopes.policy import limits
from chat_scopes.values.timing import now_ms

READING_PLACES = 2  # How many of a user's requests read at the same time.
BYTES_PER_READ = 250_000


class Shares:
    """Its methods may be called from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The garbage collector may call `close_socket` while this thread holds it.
        self._sockets: Counter[Any] = Counter()
        self._next_read: TTLCache[Hashable, float] = TTLCache(100_000, ttl=60)
        self._reading_places: WeakValueDictionary[Any, threading.Semaphore] = WeakValueDictionary()
        self._render_locks: WeakValueDictionary[Any, threading.Lock] = WeakValueDictionary()

    def open_socket(self, user_id: Any) -> None:
        """Count a socket or an event stream, or raise `Refused`. Call `close_socket` once for each counted."""
        with self._lock:
            limits.sockets().check(self._sockets[user_id])
            self._sockets[user_id] += 1

    def close_socket(self, user_id: Any) -> None:
        with self._lock:
            self._sockets[user_id] -= 1
            if not self._sockets[user_id]:
                del self._sockets[user_id]

    def rendering(self, user_id: Any) -> AbstractContextManager[Any]:
        """Hold this to render on a request's own thread, so that a user's requests render one after another."""
        with self._lock:
            return self._render_locks.setdefault(user_id, threading.Lock())

    def reading_places(self, user_id: Any) -> threading.Semaphore:
        with self._lock:
            return self._reading_places.setdefault(user_id, threading.Semaphore(READING_PLACES))

    def book_read(self, reader: Hashable, patience: float, burst: float = 2, reads: int = 1) -> float:
        """Return the seconds that a read must wait for its turn. Raises `Refused` if they are more than `patience`."""
        limit, now = limits.reads_per_second(), time.monotonic()
        with self._lock:
            turn = max(self._next_read.get(reader, float("-inf")), now - burst)
            if turn - now > patience:
                raise limit.refusal(retry_at=now_ms() + int((turn - now) * 1000))
            self._next_read[reader] = turn + reads / limit.count
        return max(0, turn - now)

    def note_size(self, reader: Hashable, size: int) -> None:
        """A large read counts as several, so the next one waits longer."""
        if reads := size // BYTES_PER_READ:
            with self._lock:
                if reader in self._next_read:
                    self._next_read[reader] += reads / limits.reads_per_second().count
