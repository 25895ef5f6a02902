"""One thread saves the drafts of all this process's turns, renews their leases and reads their stop flags."""

import time
from functools import partial

from chat_scopes.conf import conf
from chat_scopes.runtime.background import Repeater
from chat_scopes.runtime.running_turn import RunningTurn
from chat_scopes.store import leases
from chat_scopes.store.database import with_connection

TURNS_PER_STATEMENT = 100


class Heartbeat:
    def __init__(self) -> None:
        self.turns: set[RunningTurn] = set()
        self._repeater = Repeater("heartbeat", lambda: min(1.0, conf().LEASE_SECONDS / 4))

    def start(self) -> None:
        self._repeater.start(self.beat)

    def beat(self) -> None:
        # A turn that is long past its deadline has a blocked loop. Let its lease run out, so that upkeep ends it.
        overdue = time.monotonic() - conf().LEASE_SECONDS
        _save([turn for turn in self.turns.copy() if turn.deadline > overdue], lease_seconds=None)

    def stop(self) -> None:
        """Abandon the turns, save their drafts and end their leases, so that recovery need not wait."""
        self._repeater.stop()
        leaving = list(self.turns.copy())
        for turn in leaving:
            turn.abandon()
        _save(leaving, lease_seconds=0)


def _save(turns: list[RunningTurn], lease_seconds: float | None) -> None:
    for start in range(0, len(turns), TURNS_PER_STATEMENT):
        drafts = {running: running.checkpoint for running in turns[start : start + TURNS_PER_STATEMENT]}
        new = {running.turn.pk: draft if draft.seq > running.saved_seq else None for running, draft in drafts.items()}
        # Noted first, so that a steer which arrives during the read is not taken for one that was called off.
        was_steered = {running: running.call.steering.is_wanted for running in drafts}
        pulses = with_connection(partial(leases.beat, new, lease_seconds))
        for running in drafts:
            if (pulse := pulses.get(running.turn.pk)) is None:
                running.abandon()
                continue
            running.saved_seq = pulse.saved_seq
            if pulse.stopping:
                running.stop()
            elif pulse.steered != was_steered[running]:
                running.steer(pulse.steered)
