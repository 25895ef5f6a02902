"""The private names of Python, Django and asgiref that we need. A test fails if one goes or changes its meaning."""

import sys
import threading
from collections.abc import Callable

from asgiref.sync import SyncToAsync, sync_to_async
from django.db import connections


def before_thread_pools_close(callback: Callable[[], None]) -> None:
    """Call this as Python exits. `atexit` is too late: by then, thread pools take no more work and no turn can end."""
    threading._register_atexit(callback)  # type: ignore[attr-defined]


def forget_connection_pools() -> None:
    """Drop a parent's PostgreSQL pools after a fork. The public `close_pool` would end the parent's sessions too."""
    if postgresql := sys.modules.get("django.db.backends.postgresql.base"):
        postgresql.DatabaseWrapper._connection_pools.clear()


async def release_request_thread() -> None:
    """End the thread that Django keeps for each ASGI request until its response has been sent, and its connections.

    asgiref starts another if the request runs more sync code, as it does to close the response.
    """
    context = SyncToAsync.thread_sensitive_context.get(None)
    # There is no context under Django's test client. One that was given an executor shares that thread with others.
    if context is not None and context._executor is None:
        await sync_to_async(connections.close_all)()
        if executor := SyncToAsync.context_to_thread_executor.pop(context, None):
            executor.shutdown(wait=False)
