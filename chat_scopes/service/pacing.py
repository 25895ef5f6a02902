"""Makes a user's costly reads wait for their turn, so that one user cannot keep a process busy."""

import asyncio
import time
from typing import Any

from chat_scopes.runtime import process

# A request holds a thread and a database connection while it waits. A socket holds neither.
REQUEST_PATIENCE_SECONDS = 0.3
SOCKET_PATIENCE_SECONDS = 10.0


def pace_request(user_id: Any) -> None:
    time.sleep(process.current().shares.book_read(user_id, REQUEST_PATIENCE_SECONDS))


async def pace_socket(user_id: Any) -> None:
    await asyncio.sleep(process.current().shares.book_read(user_id, SOCKET_PATIENCE_SECONDS))
