"""Finds what reference cycles keep in memory until one of Python's rare full collections."""

import asyncio
import gc
from contextlib import contextmanager
from types import FunctionType

from tests.support.waiting import eventually


def wait_until_idle(runtime):
    """A turn's ending is stored before its title is, and before the runtime lets go of it."""
    eventually(lambda: not runtime.bus.writers and not asyncio.all_tasks(runtime.loop.get()))


@contextmanager
def leaves_no_cycles(runtime):
    """Fails if the block and its turns leave an object or a closure of ours that only the collector can free."""
    while gc.collect():  # One collection can release more of what earlier tests left, through weak references.
        pass
    gc.disable()
    try:
        yield
        wait_until_idle(runtime)
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        kinds = {each if type(each) is FunctionType else type(each) for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()
    left = sorted(kind.__qualname__ for kind in kinds if str(kind.__module__).startswith("chat_scopes."))
    assert not left, f"reference cycles hold {left}"
