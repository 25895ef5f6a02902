"""Runs a turn inside the host's `TURN_WRAPPER`."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context, copy_context

from asgiref.sync import SyncToAsync

from chat_scopes.backends import thread_wrapper
from chat_scopes.conf import conf
from chat_scopes.policy.hooks import await_hook, hook
from chat_scopes.values.context import TurnContext


@asynccontextmanager
async def wrapped(context: TurnContext) -> AsyncIterator[None]:
    thread_wrapper.current_turn.set(context)  # For the rest of the agent's task.
    wrapper = hook(conf().TURN_WRAPPER)
    if wrapper is None:
        yield
        return
    manager = await await_hook(wrapper, context)
    if hasattr(manager, "__aenter__"):
        async with manager:
            yield
        return
    # A sync manager may use the ORM, so it runs on a thread. It must enter and exit in the same Context to be able
    # to reset a variable. The variables that it sets there are copied to the turn, for tools to see.
    inside = copy_context()
    await SyncToAsync(manager.__enter__, context=inside)()
    await SyncToAsync(_copy_variables)(inside)
    try:
        yield
    finally:
        await SyncToAsync(manager.__exit__, context=inside)(*sys.exc_info())


def _copy_variables(source: Context) -> None:
    for variable, value in source.items():
        variable.set(value)
