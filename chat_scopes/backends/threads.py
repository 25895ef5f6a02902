"""Runs a library's blocking calls where Django code belongs.

LangChain gives plain functions to the event loop's default executor. Nothing closes the database connections of those
threads, one user could take them all, and in a `TestCase` they cannot see the test's rows.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar
from functools import partial
from typing import Any
from weakref import WeakSet

from asgiref.sync import sync_to_async

# Set by the test client, where one thread runs the tools and stores the turn. A tool must not wait for the store there.
tools_share_the_stores_thread = ContextVar("chat_scopes_one_thread", default=False)

_redirected = ContextVar("chat_scopes_redirected", default=False)
_prepared_loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


@contextmanager
def through_asgiref() -> Iterator[None]:
    """In this block, and in tasks that it starts, the default executor hands its work to `sync_to_async`."""
    loop = asyncio.get_running_loop()
    if loop not in _prepared_loops:
        _prepared_loops.add(loop)
        loop.set_default_executor(_DefaultExecutor(thread_name_prefix="asyncio"))
    token = _redirected.set(True)
    try:
        yield
    finally:
        _redirected.reset(token)


class _DefaultExecutor(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if not _redirected.get():
            return super().submit(fn, *args, **kwargs)
        work = sync_to_async(partial(_without_own_context(fn), *args, **kwargs))
        return asyncio.run_coroutine_threadsafe(work(), asyncio.get_running_loop())


def _without_own_context(work: Callable[..., Any]) -> Callable[..., Any]:
    """Unwrap `partial(copy_context().run, f)`. Only the copy that asgiref makes keeps Django's language and zone."""
    if isinstance(work, partial) and isinstance(getattr(work.func, "__self__", None), Context):
        function, *args = work.args
        return partial(function, *args, **work.keywords)
    return work
