"""Where async code waits for the file storage: not on the tool threads, which a slow storage would fill."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from asgiref.sync import sync_to_async

T = TypeVar("T")

# During a turn, runs a function on its user's share of the storage threads.
runner: ContextVar[Callable[[Callable[[], Any]], Awaitable[Any]] | None] = ContextVar("storage_runner", default=None)


async def in_storage(work: Callable[..., T], *args: Any) -> T:
    run = runner.get()
    result: T = await (run(partial(work, *args)) if run else sync_to_async(work)(*args))
    return result
