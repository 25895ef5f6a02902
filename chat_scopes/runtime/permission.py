"""Whether a running turn may go on: its user's access to the scope, and the budgets."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from chat_scopes.conf import conf
from chat_scopes.models import Turn
from chat_scopes.policy import budgets, scopes, users
from chat_scopes.runtime.accounting import ModelRequests
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused

# How often `ACCESS` is asked while one response streams.
ACCESS_SECONDS = 5.0


class AccessLost(Exception):
    """`ACCESS` no longer allows the turn's user, or the user is inactive. The turn ends as stopped."""


class Permission:
    context: TurnContext

    def __init__(
        self, turn: Turn, pools: Pools, requests: ModelRequests, charge: Callable[[], Awaitable[None]]
    ) -> None:
        """`charge` stores the usage of the requests that have ended, so that the budgets count it."""
        self._conversation, self._in_service = turn.conversation, pools.service_of(turn.actor_id)
        self._requests, self._charge = requests, charge
        self._admitting, self._closed = asyncio.Lock(), asyncio.Event()
        self._access_checked_at = time.monotonic()
        self._just_admitted = True  # The turn's admission covers its first request.
        self._overdrawn: Refused | None = None
        self._watch: asyncio.Task[None] | None = None

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    async def admit_request(self, *, may_wait: bool) -> None:
        """Raise if no model request may be made.

        The caller must record the request's start before it awaits anything else, so that the next check counts it.
        """
        while True:
            async with self._admitting:
                if self._just_admitted:
                    self._just_admitted = False
                    return
                running = self._requests.running if may_wait else []
                await self._charge()
                if await self._check_budgets(len(running)):
                    await self.check_access()
                    self._overdrawn = None
                    return
            await running[0].ended.wait()

    async def after_unannounced_request(self) -> None:
        """Note a spent budget, which ends a generator only if it makes another request. It may be about to finish."""
        await self._charge()
        if self._overdrawn:
            raise self._overdrawn
        await self.check_access()
        try:
            await self._check_budgets()
        except Refused as refusal:
            self._overdrawn = refusal

    async def admit_title(self) -> bool:
        """Whether the budgets allow a request for a title. If one is nearly spent, this waits for the turn to end."""
        try:
            if not await self._check_budgets(running=1):
                await self._closed.wait()
                await self._charge()
                await self._check_budgets()
        except Refused:
            return False
        return True

    async def check_access(self) -> None:
        self._access_checked_at, self._just_admitted = time.monotonic(), False
        try:
            await through_outages(self._in_service, self._reach)
        except Refused as refusal:
            raise AccessLost(refusal.cause) from None

    def watch_access(self) -> None:
        """Check now and then without holding up the stream. A later call raises what the check found."""
        if self._watch is None:
            if time.monotonic() - self._access_checked_at >= ACCESS_SECONDS:
                self._watch = asyncio.create_task(self.check_access(), name="chat-scopes access")
        elif self._watch.done():
            finished, self._watch = self._watch, None
            finished.result()

    def close(self) -> None:
        self._closed.set()
        if self._watch and not self._watch.cancel() and not self._watch.cancelled():
            self._watch.exception()  # Otherwise asyncio logs it as never retrieved.

    async def _check_budgets(self, running: int = 0) -> bool:
        """Raise `Refused` if one is spent. Returns whether they also cover this many requests that are under way."""
        whose = self.context.user, self.context.scope, self._conversation.account
        return not conf().has_budget or await through_outages(self._in_service, budgets.check, *whose, running)

    def _reach(self) -> None:
        conversation = self._conversation
        scopes.reach(users.read(self.context.user.pk).user, conversation.kind, conversation.scope_key)
