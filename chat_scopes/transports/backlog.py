"""The frames that a socket has received and has yet to handle.

daphne reads whatever a client sends, and keeps it until the application asks. So a socket takes each frame at once, and
this is where their number and size are bounded.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from chat_scopes.policy.limits import Limiter

MAX_FRAMES = 1000  # Of one socket.
MAX_BYTES = 4 * 1024 * 1024  # Of all sockets of one user.
SMALL_BYTES = 4096  # A ping, a stop or a short message.

Handle = Callable[[str], Awaitable[None]]


@dataclass
class BacklogSize:
    """The size of the frames in one user's backlogs, with those that are being handled."""

    bytes: int = 0


class Backlog:
    """Handles frames one at a time and in order, in a task that exists only while there are any."""

    def __init__(self, handle: Handle, limiter: Limiter, user_id: Any) -> None:
        self._handle, self._waiting = handle, limiter.share(user_id, "backlog", BacklogSize)
        self._frames: deque[str] = deque()
        self._task: asyncio.Task[None] | None = None

    def add(self, frame: str) -> bool:
        """Returns False if there is no room. The user's other sockets cannot take that for one small frame."""
        size = sys.getsizeof(frame)
        is_full = len(self._frames) >= MAX_FRAMES or self._waiting.bytes >= MAX_BYTES
        if is_full and (self._frames or size > SMALL_BYTES):
            return False
        self._frames.append(frame)
        self._waiting.bytes += size
        self._task = self._task or asyncio.create_task(self._work(), name="chat-scopes frames")
        return True

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def _work(self) -> None:
        try:
            while self._frames:
                await self._handle(self._frames[0])
                self._drop_first()
        finally:
            while self._frames:  # daphne cancels a closed socket's work after a while. The user gets the room back.
                self._drop_first()
            self._task = None

    def _drop_first(self) -> None:
        self._waiting.bytes -= sys.getsizeof(self._frames.popleft())
