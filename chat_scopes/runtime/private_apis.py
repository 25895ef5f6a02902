"""The few private names of Python and Django that we need. A test fails if one goes or changes its meaning."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

RELOADER_RETRIES = 10


def before_thread_pools_close(callback: Callable[[], None]) -> None:
    """Call this as Python exits. `atexit` is too late: by then, thread pools take no more work and no turn can end."""
    threading._register_atexit(callback)  # type: ignore[attr-defined]


def forget_connection_pools() -> None:
    """Drop a parent's PostgreSQL pools after a fork. The public `close_pool` would end the parent's sessions too."""
    if postgresql := sys.modules.get("django.db.backends.postgresql.base"):
        postgresql.DatabaseWrapper._connection_pools.clear()


def steady_reloader(sender: Any, **kwargs: Any) -> None:
    """Keep `runserver` alive while another thread imports an agent or a provider's SDK.

    Its reloader lists the names in `sys.modules` and then looks each one up. A module whose import fails in between,
    as an optional one does, has left by then, and the `KeyError` would end the server. So make the list again.
    """
    list_files = sender.watched_files

    def watched_files(*args: Any, **kwargs: Any) -> list[Any]:
        for _attempt in range(RELOADER_RETRIES):
            with suppress(KeyError):
                return list(list_files(*args, **kwargs))
        return list(list_files(*args, **kwargs))

    sender.watched_files = watched_files
