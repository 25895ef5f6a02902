"""A subscription that takes one step, for a reader with no socket. All of its state travels with the reader."""

import asyncio
from typing import NamedTuple
from uuid import UUID

from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.updates import Cursor
from chat_scopes.streaming.events import Event
from chat_scopes.streaming.held_answer import HeldAnswer
from chat_scopes.streaming.subscription import Subscription

# After a step, the hub keeps a running answer this long, so that the next poll need not render it from its start.
LINGER_SECONDS = 5


class OpenTurn(NamedTuple):
    """The turn that a reader has seen begin and not yet end. `held` is None if the turn is known to have ended."""

    workflow_id: UUID
    answer_id: int
    held: HeldAnswer | None


class Place(NamedTuple):
    cursor: Cursor
    turn: OpenTurn | None = None


class SingleStep(Subscription):
    async def take(
        self, version: int, turn: OpenTurn | None, saved: Checkpoint, *, is_own: bool
    ) -> tuple[list[Event], Place] | None:
        """The events up to now and the place after them, or None if the conversation is gone. Call it once.

        `version` and `saved` are what the caller has just read of the conversation and of the open turn's draft.
        `is_own` says whether that turn is the reader's.
        """
        try:
            self._has_read = True
            self._feed.note_version(version)
            if turn:
                self._workflow_id, self._answer_id = turn.workflow_id, turn.answer_id
                self._is_own_turn = is_own
            events = list(await self._stored())
            if self.closed or self._cursor is None:
                return None
            streamed, turn = self._open_turn(turn, saved)
            return [await self._with_cards(event) for event in self._visible(events + streamed)], Place(
                self._cursor, turn
            )
        finally:
            asyncio.get_running_loop().call_later(LINGER_SECONDS if self._answer_id else 0, self.close)

    def _open_turn(self, before: OpenTurn | None, saved: Checkpoint) -> tuple[list[Event], OpenTurn | None]:
        """The streaming answer's new events, and the turn as the reader will know it."""
        if not (self._workflow_id and self._answer_id):
            return [], None
        if self._answer or not before:  # The stored events hold a snapshot of it.
            snapshot = HeldAnswer.of(self._live) if self._live else None
            return [], OpenTurn(self._workflow_id, self._answer_id, snapshot)
        self._follow_live(before.workflow_id, before.answer_id, saved)
        if not (self._live and before.held):
            return [], before
        events, held = before.held.catch_up(self._live)
        return events, before._replace(held=held)
