"""Closes idle sockets whose login has ended. All the sockets of an event loop are checked together."""

import asyncio
import logging
from typing import Any, Protocol

from chat_scopes.runtime import process
from chat_scopes.transports import auth

logger = logging.getLogger("chat_scopes")

CHECK_SECONDS = 45
PER_QUERY = 500


class Socket(Protocol):
    scope: Any
    user_id: Any

    def signed_out(self) -> None: ...


class SessionWatch:
    def __init__(self) -> None:
        self._sockets: set[Socket] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, socket: Socket) -> None:
        self._sockets.add(socket)
        self._task = self._task or asyncio.create_task(self._watch(), name="chat-scopes sessions")

    def discard(self, socket: Socket) -> None:
        self._sockets.discard(socket)
        if self._task and not self._sockets:
            self._task.cancel()
            self._task = None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            sockets = list(self._sockets)
            for start in range(0, len(sockets), PER_QUERY):
                try:
                    await _check(sockets[start : start + PER_QUERY])
                except Exception:
                    logger.exception("the logins of idle sockets could not be checked")


async def _check(sockets: list[Socket]) -> None:
    logins = [(socket.scope, socket.user_id) for socket in sockets]
    valid = await process.current().pools.in_service(auth.still_signed_in, logins)
    for socket, signed_in in zip(sockets, valid, strict=True):
        if not signed_in:
            socket.signed_out()
