"""The frames that a socket has received and has yet to handle.

daphne reads whatever a client sends, and keeps it until the application asks. So a socket takes each frame at once, and
this is where their number and size are bounded.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable

MAX_FRAMES = 1000
MAX_BYTES = 4 * 1024 * 1024


class Backlog:
    """Handles frames one at a time and in order, in a task that exists only while there are any."""

    def __init__(self, handle: Callable[[str], Awaitable[None]]) -> None:
        self._handle = handle
        self._frames: deque[str] = deque()
        self._bytes = 0
        self._task: asyncio.Task[None] | None = None

    def add(self, frame: str) -> bool:
        """Returns False if there is no room. There always is for one frame, however large."""
        size = sys.getsizeof(frame)
        if self._frames and (len(self._frames) >= MAX_FRAMES or self._bytes + size > MAX_BYTES):
            return False
        self._frames.append(frame)
        self._bytes += size
        self._task = self._task or asyncio.create_task(self._work(), name="chat-scopes frames")
        return True

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def _work(self) -> None:
        while self._frames:
            frame = self._frames.popleft()
            self._bytes -= sys.getsizeof(frame)
            await self._handle(frame)
        self._task = None
