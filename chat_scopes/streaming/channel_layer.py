"""The only user of the Channels layer: one channel per process, on the engine's loop. Nothing ever waits for it."""

import asyncio
import json
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.conf import settings

from chat_scopes.runtime import loop as engine

logger = logging.getLogger("chat_scopes")

OUTBOX = 10_000
TIMEOUT = 5
RETRY_SECONDS = 1
REJOIN_SECONDS = 30


class Relay:
    receiver: Callable[[str, list[Any]], None]

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def enabled(self) -> bool:
        configured = "default" in getattr(settings, "CHANNEL_LAYERS", {})
        return configured and not isinstance(get_channel_layer(), InMemoryChannelLayer)

    def send(self, items: list[tuple[str, list[Any]]], *, on_demand: bool = False) -> None:
        """`on_demand` skips a topic on which this process has been listening and has heard no other."""
        if self.enabled:
            engine.call(self._enqueue, items, on_demand)

    def subscribe(self, topic: str, change: int = 1) -> None:
        if self.enabled:
            engine.call(self._count, topic, change)

    def unsubscribe(self, topic: str) -> None:
        self.subscribe(topic, -1)

    def _start(self) -> None:
        if self._loop is asyncio.get_running_loop():
            return
        self._loop = asyncio.get_running_loop()
        self._name = uuid4().hex
        self._layer: Any = get_channel_layer()
        self._channel: str | None = None
        self._outbox: deque[tuple[str, list[Any]]] = deque(maxlen=OUTBOX)
        self._wanted: Counter[str] = Counter()
        self._shared: set[str] = set()
        self._unsettled: set[str] = set()
        self._rejoin_at = 0.0
        self._has_news, self._has_topics, self._has_channel = asyncio.Event(), asyncio.Event(), asyncio.Event()
        for step in (self._publish, self._join, self._listen):
            engine.spawn(self._persist(step), f"relay {step.__name__}")

    def _enqueue(self, items: list[tuple[str, list[Any]]], on_demand: bool) -> None:
        self._start()
        for topic, body in items:
            if on_demand and topic not in self._wanted:  # Whoever has asked meanwhile was not heard.
                self._shared.add(topic)
            if not on_demand or topic in self._shared:
                self._outbox.append((topic, body))
                self._has_news.set()

    def _count(self, topic: str, change: int) -> None:
        self._start()
        self._wanted[topic] += change
        if self._wanted[topic] <= 0:
            del self._wanted[topic]
        self._unsettled.add(topic)
        self._has_topics.set()

    async def _persist(self, step: Callable[[], Awaitable[None]]) -> None:
        failing = False
        while True:
            try:
                await step()
                failing = False
            except Exception as error:
                if not failing:
                    logger.warning("the channel layer failed; other processes' news comes late: %r", error)
                failing = True
                await asyncio.sleep(RETRY_SECONDS)

    async def _publish(self) -> None:
        await self._has_news.wait()
        self._has_news.clear()
        # What fails to go out is dropped: by the time the layer is back, the database has told the others.
        items, self._outbox = self._outbox, deque(maxlen=OUTBOX)
        for topic, body in items:
            message = {"type": "chat_scopes", "from": self._name, "topic": topic, "body": json.dumps(body)}
            async with asyncio.timeout(TIMEOUT):
                await self._layer.group_send(f"chat_scopes.{topic}", message)

    async def _join(self) -> None:
        await self._has_topics.wait()
        if self._channel is None:
            async with asyncio.timeout(TIMEOUT):
                self._channel = await self._layer.new_channel()
            self._has_channel.set()
        if time.monotonic() > self._rejoin_at:  # A layer may expire its groups, or lose them in a restart.
            self._rejoin_at = time.monotonic() + REJOIN_SECONDS
            self._unsettled.update(self._wanted)
            self._shared.intersection_update(self._wanted)
            asyncio.get_running_loop().call_later(REJOIN_SECONDS + 1, self._has_topics.set)
        while self._unsettled:
            topic = self._unsettled.pop()
            change = self._layer.group_add if topic in self._wanted else self._layer.group_discard
            try:
                async with asyncio.timeout(TIMEOUT):
                    await change(f"chat_scopes.{topic}", self._channel)
            except Exception:
                self._unsettled.add(topic)
                raise
        self._has_topics.clear()

    async def _listen(self) -> None:
        await self._has_channel.wait()
        message = await self._layer.receive(self._channel)
        if message["from"] != self._name:
            self._shared.add(message["topic"])
            self.receiver(message["topic"], json.loads(message["body"]))


relay = Relay()
