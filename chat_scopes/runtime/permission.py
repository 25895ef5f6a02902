"""Whether a running turn may go on: its user's access to the scope, and the budgets."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from chat_scopes.backends.events import RequestDue
from chat_scopes.conf import conf
from chat_scopes.models import Turn
from chat_scopes.policy import budgets, scopes, users
from chat_scopes.runtime.accounting import ModelRequests, OpenRequest
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.runtime.scope_refresh import ScopeRefresher
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused

# How often `ACCESS` is asked while one response streams.
ACCESS_SECONDS = 5.0
# How long a response that has begun may stand still before other requests stop waiting for it.
STALL_SECONDS = 5.0


class AccessLost(Exception):
    """`ACCESS` no longer allows the turn's user, or the user is inactive. The turn ends as stopped."""


class Permission:
    _context: TurnContext

    def __init__(
        self, turn: Turn, pools: Pools, requests: ModelRequests, charge: Callable[[], Awaitable[None]]
    ) -> None:
        """`charge` stores the usage of the requests that have ended, so that the budgets count it."""
        self._conversation, self._in_service = turn.conversation, pools.service_of(turn.actor_id)
        self._account = turn.paying_account
        self._requests, self._charge = requests, charge
        self._admitting, self._closed = asyncio.Lock(), asyncio.Event()
        self._access_checked_at = time.monotonic()
        self._just_admitted = True  # The turn's admission covers its first request.
        self._overdrawn: Refused | None = None
        self._watch: asyncio.Task[None] | None = None
        self._refresher: ScopeRefresher | None = None

    def begin(self, context: TurnContext) -> None:
        self._context = context
        if self._refresher is None and context.scope is not None:
            self._refresher = ScopeRefresher(context.scope)

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    async def admit_request(self, due: RequestDue) -> None:
        """Raise if no model request may be made.

        The caller must record the request's start before it awaits anything else, so that the next check counts it.
        """
        may_wait = due.may_wait and not self._requests.any_is_open(due.inside)
        stalled: list[OpenRequest] = []
        while True:
            async with self._admitting:
                if self._just_admitted:
                    self._just_admitted = False
                    return
                running = [each for each in self._requests.running if may_wait and each not in stalled]
                await self._charge()
                if await self._check_budgets(len(running)):
                    await self.check_access()
                    self._overdrawn = None
                    return
            if not await _ends_by_itself(running[0]):
                stalled.append(running[0])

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
        whose = self._context.user, self._context.scope, self._account
        return not conf().has_budget or await through_outages(self._in_service, budgets.check, *whose, running)

    def _reach(self) -> None:
        conversation = self._conversation
        scope = scopes.reach(users.read(self._context.user.pk).user, conversation.kind, conversation.scope_key)
        if self._refresher:
            self._refresher.take_from(scope)


async def _ends_by_itself(request: OpenRequest) -> bool:
    """Wait for a request to end. Returns False if it stands still, since it may depend on the request that waits.

    A model may think for long before its first output, so until then it gets half of `MAX_SILENCE_SECONDS`.
    """
    longest = conf().MAX_SILENCE_SECONDS / 2
    received, received_at = 0, time.monotonic()
    while not request.ended.is_set():
        if (so_far := request.started.spent().output_tokens) != received:
            received, received_at = so_far, time.monotonic()
        elif time.monotonic() - received_at >= (min(STALL_SECONDS, longest) if received else longest):
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(min(STALL_SECONDS, longest) / 5):
                await request.ended.wait()
    return True
