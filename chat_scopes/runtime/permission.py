"""Whether a running turn may go on: its user's access to the scope, and the budgets."""

import asyncio
import time

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy import budgets, scopes, users
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused

# How often `ACCESS` is asked while one response streams.
ACCESS_SECONDS = 5.0


class AccessLost(Exception):
    """`ACCESS` no longer allows the turn's user, or the user is inactive. The turn ends as stopped."""


class Permission:
    def __init__(self, conversation: Conversation, pools: Pools) -> None:
        self._conversation, self._in_service = conversation, pools.service_of(conversation.owner_id)
        self._checked_at = time.monotonic()
        self._watch: asyncio.Task[None] | None = None

    async def check_access(self) -> None:
        self._checked_at = time.monotonic()
        try:
            await through_outages(self._in_service, self._reach)
        except Refused as refusal:
            raise AccessLost(refusal.cause) from None

    def watch_access(self) -> None:
        """Check now and then without holding up the stream. A later call raises what the check found."""
        if self._watch is None:
            if time.monotonic() - self._checked_at >= ACCESS_SECONDS:
                self._watch = asyncio.create_task(self.check_access(), name="chat-scopes access")
        elif self._watch.done():
            finished, self._watch = self._watch, None
            finished.result()

    async def check_budgets(self, context: TurnContext, running: int = 0) -> bool:
        """Raise `Refused` if one is spent. Returns whether they also cover this many requests that are under way."""
        whose = context.user, context.scope, self._conversation.account
        return not conf().has_budget or await through_outages(self._in_service, budgets.check, *whose, running)

    def close(self) -> None:
        if self._watch and not self._watch.cancel() and not self._watch.cancelled():
            self._watch.exception()  # Otherwise asyncio logs it as never retrieved.

    def _reach(self) -> None:
        conversation = self._conversation
        scopes.reach(users.read(conversation.owner_id).user, conversation.kind, conversation.scope_key)
