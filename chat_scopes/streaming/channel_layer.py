"""Sends and receives news through the Channels layer, on one channel per process. No caller ever waits for it."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from channels.layers import InMemoryChannelLayer, channel_layers, get_channel_layer
from django.conf import settings

from chat_scopes.streaming.news import News, decode, encode

logger = logging.getLogger("chat_scopes")

GROUP = "chat_scopes.{topic}"
MAX_OUTBOX = 10_000
TIMEOUT_SECONDS = 5
RETRY_SECONDS = 1
REJOIN_SECONDS = 30


def own_layer() -> Any:
    """A new instance of the host's layer. `RedisChannelLayer` lets only one event loop receive on each instance."""
    return channel_layers.make_backend("default")


class ChannelLayer:
    """The public methods may be called from any thread. All else runs on the loop of `call_on_loop`."""

    def __init__(self, call_on_loop: Callable[..., None], receive: Callable[[News], None]) -> None:
        self._call_on_loop, self._receive = call_on_loop, receive
        self._tasks: list[asyncio.Task[None]] = []
        self._channel: str | None = None
        self._outbox: deque[tuple[str, News]] = deque(maxlen=MAX_OUTBOX)
        self._subscribers: Counter[str] = Counter()
        # Topics that another process may be reading, and topics whose group has yet to be joined or left.
        self._shared: set[str] = set()
        self._to_update: set[str] = set()
        self._rejoin_at = 0.0
        self._has_news, self._has_topics, self._has_channel = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @property
    def enabled(self) -> bool:
        configured = "default" in getattr(settings, "CHANNEL_LAYERS", {})
        return configured and not isinstance(get_channel_layer(), InMemoryChannelLayer)

    def send(self, items: list[tuple[str, News]], *, on_demand: bool = False) -> None:
        """Send news by topic. With `on_demand`, only to topics that another process may be reading."""
        if self.enabled:
            self._call_on_loop(self._enqueue, items, on_demand)

    def subscribe(self, topic: str) -> None:
        if self.enabled:
            self._call_on_loop(self._count, topic, 1)

    def unsubscribe(self, topic: str) -> None:
        if self.enabled:
            self._call_on_loop(self._count, topic, -1)

    def _start(self) -> None:
        if not self._tasks:
            # Named only now: uWSGI forks without telling Python, so its workers would share a name made earlier.
            self._layer, self._sender = own_layer(), uuid4().hex
            steps = (self._publish, self._update_groups, self._listen)
            self._tasks = [asyncio.create_task(self._forever(step), name="chat-scopes layer") for step in steps]

    def _enqueue(self, items: list[tuple[str, News]], on_demand: bool) -> None:
        self._start()
        for topic, news in items:
            # Without a subscription to the topic, this process cannot learn who reads it. So assume that another does.
            if topic not in self._subscribers and on_demand:
                self._shared.add(topic)
            if topic in self._shared or not on_demand:
                self._outbox.append((topic, news))
                self._has_news.set()

    def _count(self, topic: str, change: int) -> None:
        self._start()
        self._subscribers[topic] += change
        if self._subscribers[topic] <= 0:
            del self._subscribers[topic]
        self._to_update.add(topic)
        self._has_topics.set()

    async def _forever(self, step: Callable[[], Awaitable[None]]) -> None:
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
        # If sending fails, the rest is dropped. By the time the layer is back, the others have read the database.
        items, self._outbox = self._outbox, deque(maxlen=MAX_OUTBOX)
        for topic, news in items:
            message = {"type": "chat_scopes", "from": self._sender, "topic": topic, "body": encode(news)}
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._layer.group_send(GROUP.format(topic=topic), message)

    async def _update_groups(self) -> None:
        await self._has_topics.wait()
        if self._channel is None:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                self._channel = await self._layer.new_channel()
            self._has_channel.set()
        if time.monotonic() > self._rejoin_at:  # A layer may expire its groups, or lose them in a restart.
            self._rejoin_at = time.monotonic() + REJOIN_SECONDS
            self._to_update.update(self._subscribers)
            self._shared.intersection_update(self._subscribers)
            asyncio.get_running_loop().call_later(REJOIN_SECONDS + 1, self._has_topics.set)
        while self._to_update:
            topic = self._to_update.pop()
            change = self._layer.group_add if topic in self._subscribers else self._layer.group_discard
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await change(GROUP.format(topic=topic), self._channel)
            except Exception:
                self._to_update.add(topic)
                raise
        self._has_topics.clear()

    async def _listen(self) -> None:
        await self._has_channel.wait()
        message = await self._layer.receive(self._channel)
        if message["from"] != self._sender:
            self._shared.add(message["topic"])
            self._receive(decode(message["body"]))
