"""The limits on what a user asks for, each with the sentence that tells them, and the limiter of a process."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from cachetools import TTLCache
from django.utils.translation import gettext, gettext_lazy

from chat_scopes.conf import conf
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Limit
from chat_scopes.values.timing import now_ms

T = TypeVar("T")

READING_PLACES = 2  # How many of a user's requests read at the same time.
BYTES_PER_READ = 250_000


def messages_per_minute() -> Limit:
    sentence = gettext_lazy("You can send at most %(count)d messages a minute.")
    return Limit(conf().MAX_MESSAGES_PER_MINUTE, sentence, "MAX_MESSAGES_PER_MINUTE")


def running_turns() -> Limit:
    sentence = gettext_lazy("You can have at most %(count)d answers running. Wait for one, or stop it.")
    return Limit(conf().MAX_RUNNING_TURNS, sentence, "MAX_RUNNING_TURNS")


def queued_messages() -> Limit:
    sentence = gettext_lazy("A conversation can have at most %(count)d queued messages. Wait for the answer.")
    return Limit(conf().MAX_QUEUED_MESSAGES, sentence, "MAX_QUEUED_MESSAGES")


def sockets() -> Limit:
    sentence = gettext_lazy("You can have at most %(count)d chats open. Close some tabs.")
    return Limit(conf().MAX_SOCKETS, sentence, "MAX_SOCKETS")


def reads_per_second() -> Limit:
    sentence = gettext_lazy("You can load at most %(count)d pages of chats a second. Try again in a moment.")
    return Limit(conf().MAX_READS_PER_SECOND, sentence, "MAX_READS_PER_SECOND")


def tasks() -> Limit:
    return Limit(conf().MAX_TASKS, gettext_lazy("You can have at most %(count)d scheduled tasks."), "MAX_TASKS")


def message_too_large() -> Refused:
    sentence = gettext("A message can have at most %(count)d characters.") % {"count": conf().MAX_MESSAGE_CHARACTERS}
    return Refused("too_large", sentence, field="content", cause="MAX_MESSAGE_CHARACTERS was exceeded")


class Limiter:
    """Keeps what each user holds of this process. Its methods may be called from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The garbage collector may call `close_socket` while this thread holds it.
        self._sockets: Counter[Any] = Counter()
        self._next_read: TTLCache[Hashable, float] = TTLCache(100_000, ttl=60)
        self._shares: WeakValueDictionary[tuple[Any, Hashable], Any] = WeakValueDictionary()

    def share(self, user_id: Any, of: Hashable, make: Callable[[], T]) -> T:
        """The lane, lock or counter that bounds this user's use of something. It lasts while anybody refers to it."""
        with self._lock:
            if (found := self._shares.get((user_id, of))) is None:
                found = self._shares[user_id, of] = make()
            return cast(T, found)

    def open_socket(self, user_id: Any) -> None:
        """Count a socket or an event stream, or raise `Refused`. Call `close_socket` once when it has closed."""
        with self._lock:
            sockets().check(self._sockets[user_id])
            self._sockets[user_id] += 1

    def close_socket(self, user_id: Any) -> None:
        with self._lock:
            self._sockets[user_id] -= 1
            if not self._sockets[user_id]:
                del self._sockets[user_id]

    def rendering(self, user_id: Any) -> AbstractContextManager[Any]:
        """Hold this to render on a request's own thread, so that a user's requests render one after another."""
        return self.share(user_id, "rendering", threading.Lock)

    def reading_places(self, user_id: Any) -> threading.Semaphore:
        return self.share(user_id, "reading", lambda: threading.Semaphore(READING_PLACES))

    def book_read(self, reader: Hashable, patience: float, burst: float = 2, reads: int = 1) -> float:
        """Return the seconds that a read must wait for its turn. Raises `Refused` if they are more than `patience`."""
        limit, now = reads_per_second(), time.monotonic()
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
                    self._next_read[reader] += reads / reads_per_second().count
