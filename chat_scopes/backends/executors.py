"""Runs a library's blocking calls where Django code belongs.

LangChain gives plain functions to the event loop's default executor. Nothing closes the database connections of those
threads, one user could take them all, and in a `TestCase` they cannot see the test's rows.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import Context, ContextVar
from functools import partial
from typing import Any
from weakref import WeakSet

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connections

from chat_scopes.backends.thread_wrapper import WrappingExecutor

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


@asynccontextmanager
async def apart_from_tools() -> AsyncIterator[None]:
    """In this block `sync_to_async` has a thread of its own, which starts only if it is needed.

    This is for work that plain tools wait for, such as `TOOL_VIEW`. They may be holding all of the user's threads.
    """
    if tools_share_the_stores_thread.get():
        yield
        return
    thread = _ClosingExecutor(1, "chat-scopes-hooks")
    try:
        async with ThreadSensitiveContext(executor=WrappingExecutor(thread)):
            yield
    finally:
        thread.shutdown(wait=False)


class _ClosingExecutor(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(fn, *args, **kwargs)
        super().submit(connections.close_all)
        return future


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
