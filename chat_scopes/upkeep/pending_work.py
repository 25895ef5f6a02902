"""Finds out in one statement whether upkeep has anything to do, so that a quiet site costs its database little."""

import threading
import time

from django.db.models import QuerySet, Value

from chat_scopes.models import Probe, Task, Turn
from chat_scopes.store import leases
from chat_scopes.store.database import OUTAGE, with_connection
from chat_scopes.values.timing import now_ms

# How long a finding is reused. Rounds come every half second, so the looks are 2.5 and 0.5 seconds apart.
QUIET_SECONDS = 2.25
BUSY_SECONDS = 0.25
# A task is noticed this long before it is due, so that it does not have to wait for the next look.
TASK_NOTICE_MS = 3000

LIVE_TURN, EXPIRED_TURN, DUE_TASK, PROBE = "live turn", "expired turn", "due task", "probe"


class Lookout:
    """The threads of upkeep share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._found: set[str] = set()
        self._look_again_at = float("-inf")

    def sees(self, what: str) -> bool:
        """Whether the latest look found this. Looks are frequent while a turn is live, since its process may stop."""
        with self._lock:
            if (now := time.monotonic()) >= self._look_again_at:
                try:
                    self._found = with_connection(_look, ping=False)  # A ping would double the statements.
                except OUTAGE:
                    self._found = with_connection(_look)
                self._look_again_at = now + (BUSY_SECONDS if self._found else QUIET_SECONDS)
            return what in self._found


def _look() -> set[str]:
    wanted: dict[str, QuerySet[Turn | Task | Probe]] = {
        LIVE_TURN: Turn.objects.filter(live_for__gt=0),
        EXPIRED_TURN: leases.expired(),
        DUE_TASK: Task.objects.filter(due_at__lte=now_ms() + TASK_NOTICE_MS),
        PROBE: Probe.objects.filter(target=Probe.Target.UPKEEP),
    }
    first, *others = (rows.annotate(what=Value(what)).values_list("what", flat=True) for what, rows in wanted.items())
    return set(first.union(*others))
