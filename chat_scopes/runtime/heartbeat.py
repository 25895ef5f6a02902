"""One thread saves the drafts of all this process's turns, renews their leases and reads their stop flags."""

import os
import time
from functools import partial

from chat_scopes.conf import conf
from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.pools import with_database
from chat_scopes.runtime.running_turn import Run
from chat_scopes.store import leases

TURNS_PER_STATEMENT = 100

runs: set[Run] = set()

os.register_at_fork(after_in_child=runs.clear)


def start() -> None:
    engine.repeat("heartbeat", lambda: min(1.0, conf().LEASE_SECONDS / 4), beat)


def beat() -> None:
    # A turn that is past its deadline has a blocked loop. Its lease runs out, and another process ends it.
    _save([run for run in runs.copy() if time.monotonic() < run.deadline + conf().LEASE_SECONDS], None)


def release() -> None:
    """Save what there is and give up the leases, so that recovery need not wait for them to run out."""
    leaving = list(runs.copy())
    runs.clear()
    for run in leaving:
        run.abandon()
    _save(leaving, 0)


def _save(alive: list[Run], lease_seconds: float | None) -> None:
    for start in range(0, len(alive), TURNS_PER_STATEMENT):
        drafts = {run: run.draft.checkpoint for run in alive[start : start + TURNS_PER_STATEMENT]}
        new = {run.turn.pk: draft if draft.seq > run.saved_seq else None for run, draft in drafts.items()}
        pulses = with_database(partial(leases.beat, new, lease_seconds))
        for run in drafts:
            if (pulse := pulses.get(run.turn.pk)) is None:
                run.abandon()
                continue
            run.saved_seq = pulse.saved_seq
            if pulse.stopping:
                run.stop()
