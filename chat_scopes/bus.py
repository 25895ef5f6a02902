"""Carries news of conversations to this process's sockets and, through the relay, to other processes.

Any of it may be lost: the hub repairs what it misses from the database.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any, NamedTuple

from chat_scopes.relay import relay
from chat_scopes.shapes import Part

STOPS = "stops"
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


class Checkpoint(NamedTuple):
    seq: int
    parts: list[Part]


News = Changed | Batch

listeners: dict[asyncio.AbstractEventLoop, Callable[[list[News]], None]] = {}
# The answers that this process is writing, by message id, and how to stop their turns, by workflow id.
checkpoints: dict[int, Checkpoint] = {}
stoppers: dict[str, Callable[[], None]] = {}


def publish(news: list[News]) -> None:
    _deliver(news)
    relay.send([(item.conversation, list(item)) for item in news])


def request_stop(workflow: str) -> None:
    if stop := stoppers.get(workflow):
        stop()
    else:
        relay.send([(STOPS, [workflow])])


def _deliver(news: list[News]) -> None:
    for loop, listener in list(listeners.items()):
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(listener, news, context=Context())


def _receive(topic: str, body: list[Any]) -> None:
    if topic != STOPS:
        _deliver([Changed(*body) if len(body) == len(Changed._fields) else Batch(*body)])
    elif stop := stoppers.get(body[0]):
        stop()


relay.receiver = _receive
