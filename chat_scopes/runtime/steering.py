"""Finds the first moment at which a running turn can give way to its queue, and lose nothing that it has found."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from chat_scopes.backends import events
from chat_scopes.runtime.recorder import STREAMING, Recorder
from chat_scopes.values.memory import State


class Hold(Enum):
    """What a turn must be left to do, beyond ending its open calls. Some of what a tool found is emitted after it."""

    NEXT_STEP = auto()  # Begin a request, a text or another call.
    NEXT_REQUEST = auto()  # Begin a request. Until then, it may be running tools that it has not reported.
    READY_ITEMS = auto()  # Yield what it has ready. A generator does not say when it asks its model.
    WHOLE_RESPONSE = auto()  # Finish a response in which the provider ran a tool. Some send its results only then.


PAST_STEPS = (Hold.NEXT_REQUEST, Hold.WHOLE_RESPONSE)  # The holds that a text or a call does not end.


class Steering:
    """Stands between a backend and its recorder. It is used on the turn's loop alone."""

    def __init__(self, recorder: Recorder, *, acts_on_replies: bool) -> None:
        """A turn that `acts_on_replies` first runs what the user has approved, and takes in what they have answered."""
        self.is_wanted = False
        self._recorder = recorder
        self._hold = Hold.NEXT_REQUEST if acts_on_replies else None
        self._recording = 0  # How many calls of `emit` are under way.
        self._end_turn: Callable[[], None] | None = None
        self._agent: asyncio.Task[Any] | None = None

    def attach(self, agent: asyncio.Task[Any], end_turn: Callable[[], None]) -> None:
        self._agent, self._end_turn = agent, end_turn
        self.want(self.is_wanted)  # It may have been asked for before the turn ran.

    def detach(self) -> None:
        """Once the turn has ended. Both refer back to this object, which would keep the turn in memory."""
        self._agent = self._end_turn = None

    def want(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        if is_wanted and not self._hold and self._end_turn:
            self._end_turn()

    async def give_way(self) -> None:
        """For the agent's code, at a moment when it may be ended. If it is, it goes no further, as after a Stop."""
        self._hold = None
        if self.is_wanted and self._agent:
            self.want(True)
            await asyncio.wait([self._agent])
            raise asyncio.CancelledError  # The caller is on a thread, which cancelling the agent does not reach.

    async def emit(self, *new: events.Event) -> None:
        if self._hold and self._is_idle() and any(map(self._ends_hold, new)):
            await self.give_way()
        for event in new:
            if not isinstance(event, str):
                self._hold = self._hold_after(event)
        self._recording += 1
        try:
            await self._recorder.emit(*new)
        finally:
            self._recording -= 1
        if self._hold is Hold.READY_ITEMS:  # The loop gets to this only once the generator awaits something.
            asyncio.get_running_loop().call_soon(self._after_ready_items)

    def _is_idle(self) -> bool:
        return not (self._recording or self._recorder.has_open_calls)

    def _ends_hold(self, event: events.Event) -> bool:
        if isinstance(event, events.RequestDue):
            return not event.tentative
        return self._hold not in PAST_STEPS and isinstance(event, (*STREAMING, events.CallStarted))

    def _hold_after(self, event: events.Event) -> Hold | None:
        match event:
            case events.CallsProposed():
                return Hold.NEXT_REQUEST
            case events.HostedToolUsed():
                return Hold.WHOLE_RESPONSE
            case State() if self._hold is Hold.WHOLE_RESPONSE:
                return Hold.NEXT_STEP
            case events.CallStarted() if self._hold not in PAST_STEPS:
                return Hold.NEXT_STEP
            case events.RequestDue(tentative=True):
                return Hold.READY_ITEMS
        return self._hold

    def _after_ready_items(self) -> None:
        if self._hold is Hold.READY_ITEMS and self._is_idle():
            self._hold = None
            if self.is_wanted:
                self._recorder.forget_tentative_request()
                self.want(True)
