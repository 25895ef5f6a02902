"""Makes a user's costly reads wait for their turn, so that one user cannot keep a process busy."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chat_scopes.policy import shares
from chat_scopes.runtime import process


@dataclass(frozen=True)
class Pace:
    """One line of reads for each user. A read is refused if its turn is more than `patience` seconds away."""

    patience: float

    def wait(self, user_id: Any) -> None:
        time.sleep(self._book(user_id))

    async def await_turn(self, user_id: Any) -> None:
        await asyncio.sleep(self._book(user_id))

    def note_size(self, user_id: Any, size: int) -> None:
        process.current().shares.note_size((self, user_id), size)

    def noting_sizes(self, user_id: Any, pieces: Iterator[str]) -> Iterator[str]:
        """For one read that comes in many pieces."""
        unnoted = 0
        for piece in pieces:
            self.note_size(user_id, unnoted + len(piece))
            unnoted = (unnoted + len(piece)) % shares.BYTES_PER_READ
            yield piece

    def _book(self, user_id: Any) -> float:
        return process.current().shares.book_read((self, user_id), self.patience)


# A request holds a thread and a database connection while it waits.
REQUESTS = Pace(patience=0.3)
# A socket holds neither, but its pings wait too, and the element gives one up after eight seconds.
SOCKETS = Pace(patience=5)
