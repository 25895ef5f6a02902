"""Closes sockets and event streams whose login has ended or whose object is lost. They are checked in batches."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from itertools import compress
from typing import Any, Protocol

from chat_scopes.policy import revocations
from chat_scopes.policy.revocations import Viewer
from chat_scopes.runtime import process
from chat_scopes.runtime.pools import BACKGROUND
from chat_scopes.service import following
from chat_scopes.service.access import ScopeRef
from chat_scopes.store.database import OUTAGE, batches
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import auth
from chat_scopes.values import refusal_log

logger = logging.getLogger("chat_scopes")

# Close codes, after which a client does not reconnect.
SIGNED_OUT = 4401
NOT_FOUND = 4404
# After this one it does.
CHECK_FAILED = 1011

CHECK_SECONDS = following.CHECK_SECONDS
TURN_CHECK_SECONDS = following.TURN_CHECK_SECONDS
SIGN_OUT_SECONDS = 1


class Socket(Protocol):
    login: auth.Credentials
    user_id: Any
    about: ScopeRef | None
    subscription: Subscription | None

    def shut_out(self, code: int) -> None: ...


class SessionWatch:
    def __init__(self) -> None:
        self._sockets: set[Socket] = set()
        self._tasks: list[asyncio.Task[None]] = []

    def add(self, socket: Socket) -> None:
        self._sockets.add(socket)
        self._tasks = self._tasks or [
            asyncio.create_task(_repeat(self._check_all, CHECK_SECONDS), name="chat-scopes sessions"),
            asyncio.create_task(_repeat(self._check_followers, TURN_CHECK_SECONDS), name="chat-scopes followers"),
            asyncio.create_task(_repeat(self._check_sign_outs, SIGN_OUT_SECONDS), name="chat-scopes sign-outs"),
        ]

    def discard(self, socket: Socket) -> None:
        self._sockets.discard(socket)
        while self._tasks and not self._sockets:
            self._tasks.pop().cancel()

    async def _check_all(self) -> None:
        for sockets in batches(list(self._sockets)):
            await _logged(_check(sockets))

    async def _check_followers(self) -> None:
        """Check the sockets that follow a running turn, since they are being sent what is new."""
        followers = [socket for socket in self._sockets if socket.subscription and socket.subscription.follows_turn]
        for sockets in batches(followers):
            await _logged(_check(sockets))

    async def _check_sign_outs(self) -> None:
        """Check the sockets of those who have just signed out. Their logins in other browsers go on."""
        if leaving := await following.recent_sign_outs():
            for sockets in batches([socket for socket in self._sockets if socket.user_id in leaving]):
                await _check_logins(sockets)


async def _repeat(check: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _logged(check())


async def _logged(check: Awaitable[None]) -> None:
    try:
        await check
    except OUTAGE as error:
        logger.warning("open sockets could not be checked: %r", error)
    except Exception:
        logger.exception("open sockets could not be checked")


async def _check(sockets: list[Socket]) -> None:
    await _check_access(await _check_logins(sockets))


async def _check_logins(sockets: list[Socket]) -> list[Socket]:
    """Close the sockets whose login has ended, and return the others."""
    logins = [(socket.login, socket.user_id) for socket in sockets]
    valid = await process.current().pools.in_service(BACKGROUND, auth.still_signed_in, logins)
    for socket, signed_in in zip(sockets, valid, strict=True):
        if not signed_in:
            refusal_log.log("socket", "its login has ended", user_id=socket.user_id)
            socket.shut_out(SIGNED_OUT)
    return list(compress(sockets, valid))


async def _check_access(sockets: list[Socket]) -> None:
    viewers = {socket: Viewer(socket.user_id, about.kind, about.key) for socket in sockets if (about := socket.about)}
    lost, unknown = await process.current().pools.in_service(BACKGROUND, revocations.check, viewers.values())
    for socket, viewer in viewers.items():
        if viewer in unknown:
            refusal_log.log("socket", "ACCESS failed", user_id=socket.user_id)
            socket.shut_out(CHECK_FAILED)
        elif viewer in lost:
            refusal_log.log("socket", "its object is gone, or ACCESS now leaves it out", user_id=socket.user_id)
            socket.shut_out(NOT_FOUND)
