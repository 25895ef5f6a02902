"""Carries news of conversations to this process's sockets and, through the relay, to other processes.

Any of it may be lost: the hub repairs what it misses from the database.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from typing import Any, NamedTuple

from chat_scopes.streaming.channel_layer import relay
from chat_scopes.values.shapes import Part

STOPS = "stops"
ASK = "Ask"
GONE = 2**62

# Text to append to the part at an index, or the part itself.
Edit = tuple[int, str | Part]


class Changed(NamedTuple):
    conversation: str
    version: int


class Batch(NamedTuple):
    """What was added to a streaming answer. `seq` counts an answer's batches from 1."""

    conversation: str
    workflow: str
    message_id: int
    seq: int
    edits: list[Edit]


class Recap(NamedTuple):
    """A streaming answer as of batch `seq`, for a process that lacks the earlier batches."""

    conversation: str
    workflow: str
    message_id: int
    seq: int
    parts: list[Part]


class Checkpoint(NamedTuple):
    seq: int
    parts: list[Part]


News = Changed | Batch | Recap
NEWS: dict[str, Callable[..., News]] = {kind.__name__: kind for kind in (Changed, Batch, Recap)}

listeners: dict[asyncio.AbstractEventLoop, Callable[[Sequence[News]], None]] = {}
# The answers that this process is writing, by message id, and how to stop their turns, by workflow id.
checkpoints: dict[int, Checkpoint] = {}
stoppers: dict[str, Callable[[], None]] = {}


def announce(change: Changed) -> None:
    _deliver([change])
    relay.send([_packed(change)])


def publish(batches: Sequence[Batch]) -> None:
    """Most answers are read only where they are written, so their text leaves the process when it is asked for."""
    _deliver(batches)
    relay.send([_packed(batch) for batch in batches], on_demand=True)


def ask_for(conversation: str, workflow: str, message_id: int) -> None:
    if workflow not in stoppers:
        relay.send([(conversation, [ASK, workflow, message_id])])


def request_stop(workflow: str) -> None:
    if stop := stoppers.get(workflow):
        stop()
    else:
        relay.send([(STOPS, [workflow])])


def _packed(item: News) -> tuple[str, list[Any]]:
    return item.conversation, [type(item).__name__, *item[1:]]


def _deliver(news: Sequence[News]) -> None:
    for loop, listener in list(listeners.items()):
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(listener, news, context=Context())


def _receive(topic: str, body: list[Any]) -> None:
    match body:
        case [workflow] if topic == STOPS:
            if stop := stoppers.get(workflow):
                stop()
        case [kind, workflow, message_id] if kind == ASK:
            if checkpoint := checkpoints.get(message_id):
                relay.send([_packed(Recap(topic, workflow, message_id, *checkpoint))])
        case [kind, *fields]:
            _deliver([NEWS[kind](topic, *fields)])


relay.receiver = _receive
