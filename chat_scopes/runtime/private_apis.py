"""The two private names of Python and Django that we need. A test fails if either goes or changes its meaning."""

import sys
import threading
from collections.abc import Callable


def before_thread_pools_close(callback: Callable[[], None]) -> None:
    """Call this as Python exits. `atexit` is too late: by then, thread pools take no more work and no turn can end."""
    threading._register_atexit(callback)  # type: ignore[attr-defined]


def forget_connection_pools() -> None:
    """Drop a parent's PostgreSQL pools after a fork. The public `close_pool` would end the parent's sessions too."""
    if postgresql := sys.modules.get("django.db.backends.postgresql.base"):
        postgresql.DatabaseWrapper._connection_pools.clear()
