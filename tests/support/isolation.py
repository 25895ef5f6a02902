"""Keeps what the app holds for a whole process from passing from one test to the next, so that order cannot matter."""

from contextlib import contextmanager

from django.db.models.signals import post_delete, pre_delete

from chat_scopes.backends import inline_reasoning
from chat_scopes.runtime import process
from chat_scopes.upkeep import rounds


@contextmanager
def own_runtime():
    """Threads and counts of reads that end with the block. The counts are by user id, and tests reuse ids."""
    runtime = process.Runtime()
    previous = process.replace(runtime)
    try:
        yield runtime
        for turn in list(runtime.bus.writers.values()):
            turn.stop()
        runtime.is_server = False
        runtime.stop()
    finally:
        process.replace(previous)


@contextmanager
def nothing_remembered():
    """Afterwards, forget which models were wired, which models reason, and which day was summed up."""
    receivers = {signal: list(signal.receivers) for signal in (pre_delete, post_delete)}
    yield
    for signal, before in receivers.items():
        if signal.receivers != before:
            signal.receivers = before
            signal.sender_receivers_cache.clear()
    inline_reasoning.forget_models()
    rounds._sum_up.cache_clear()
