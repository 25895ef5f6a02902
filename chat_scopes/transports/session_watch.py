"""Closes idle sockets whose login has ended. All of a loop's sockets are checked together."""

import asyncio
import logging
from typing import Any, Protocol

from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.pools import in_service
from chat_scopes.transports import auth

logger = logging.getLogger("chat_scopes")

SIGNED_OUT = 4401
CHECK_SECONDS = 45
PER_QUERY = 500


class Socket(Protocol):
    scope: Any
    user_id: Any

    async def close(self, code: Any = None) -> None: ...


_by_loop: dict[asyncio.AbstractEventLoop, tuple[set[Socket], asyncio.Task[None]]] = {}


def watch(socket: Socket) -> None:
    loop = asyncio.get_running_loop()
    if loop not in _by_loop:
        sockets: set[Socket] = set()
        _by_loop[loop] = sockets, engine.spawn(_check(sockets), "logins")
    _by_loop[loop][0].add(socket)


def forget(socket: Socket) -> None:
    loop = asyncio.get_running_loop()
    if loop in _by_loop:
        sockets, task = _by_loop[loop]
        sockets.discard(socket)
        if not sockets:
            task.cancel()
            del _by_loop[loop]


async def _check(sockets: set[Socket]) -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        everyone = list(sockets)
        for start in range(0, len(everyone), PER_QUERY):
            some = everyone[start : start + PER_QUERY]
            try:
                valid = await in_service(auth.still_signed_in, [(socket.scope, socket.user_id) for socket in some])
            except Exception:
                logger.exception("the logins of idle sockets could not be checked")
                continue
            for socket, signed_in in zip(some, valid, strict=True):
                if not signed_in:
                    engine.spawn(socket.close(SIGNED_OUT), "logout")
