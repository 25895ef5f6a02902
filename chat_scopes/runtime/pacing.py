"""Makes a user's costly reads wait for their turn, so that one user cannot keep a process busy."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from chat_scopes.policy import limits
from chat_scopes.runtime import process
from chat_scopes.store import database, transcript
from chat_scopes.store.replies import Span
from chat_scopes.values.errors import Refused

READING_PATIENCE_SECONDS = 10
REFUSAL_SECONDS = 1
LOADING_SHARE = 1 / 3  # The part of the time that one user's sockets may spend on loading.
MAX_LOADING_SECONDS = 0.4


@dataclass(frozen=True)
class Pace:
    """One line of reads for each user. A read is refused if its turn is more than `patience` seconds away.

    After a quiet spell, `burst` seconds' worth of reads go ahead at once.
    """

    patience: float
    burst: float

    def wait(self, user_id: Any, reads: int = 1) -> None:
        if seconds := self._book(user_id, reads):
            database.before_waiting()
            time.sleep(seconds)

    async def await_turn(self, user_id: Any, reads: int = 1) -> None:
        try:
            await asyncio.sleep(self._book(user_id, reads))
        except Refused:
            await asyncio.sleep(REFUSAL_SECONDS)  # Otherwise a flood of refusals would keep the event loop busy.
            raise

    def note_size(self, user_id: Any, size: int) -> None:
        process.current().limiter.note_size((self, user_id), size)

    def _book(self, user_id: Any, reads: int) -> float:
        return process.current().limiter.book_read((self, user_id), self.patience, self.burst, reads)


# A request holds a thread while it waits, so it may wait only briefly.
REQUESTS = Pace(patience=0.3, burst=2)
# A socket holds no thread, but its pings wait behind the read, and the element reconnects after eight seconds.
SOCKETS = Pace(patience=5, burst=0.1)
# A response that has begun cannot be refused any more.
RESPONSES = Pace(patience=math.inf, burst=0.5)


@asynccontextmanager
async def loading(user_id: Any) -> AsyncIterator[None]:
    """Let a user's sockets load one at a time. After each load comes a rest, in proportion to the time that it took."""
    await SOCKETS.await_turn(user_id)
    loop = asyncio.get_running_loop()
    lock = process.current().limiter.share(user_id, ("loading", loop), asyncio.Lock)
    await lock.acquire()
    start = loop.time()
    # The lock is released by then at the latest, so that a socket that has stopped reading holds up no other.
    latest = loop.call_later(MAX_LOADING_SECONDS, lock.release)
    try:
        yield
    finally:
        if (rested := start + (loop.time() - start) / LOADING_SHARE) < latest.when():
            latest.cancel()
            loop.call_at(rested, lock.release)


def reads_in(page: Span) -> int:
    """How many reads a long page counts as, on top of the one that its request has booked."""
    return max((page.messages - 1) // transcript.PAGE, page.characters // limits.BYTES_PER_READ)


@contextmanager
def reading(user_id: Any) -> Iterator[None]:
    """Hold one of the few places in which a user's requests read. A request waits for one without a connection."""
    places = process.current().limiter.reading_places(user_id)
    if not places.acquire(blocking=False):
        database.before_waiting()
        if not places.acquire(timeout=READING_PATIENCE_SECONDS):
            raise limits.reads_per_second().refusal()
    try:
        yield
    finally:
        places.release()


def page_by_page(user_id: Any, pages: Iterator[str], messages_each: int) -> Iterator[str]:
    """Pace a response that reads each of its pages only when the client has taken the one before."""
    unnoted = 0
    for page in pages:
        REQUESTS.note_size(user_id, unnoted + len(page))
        unnoted = (unnoted + len(page)) % limits.BYTES_PER_READ
        yield page
        RESPONSES.wait(user_id, math.ceil(messages_each / transcript.PAGE))
