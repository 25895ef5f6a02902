"""The conversations that this loop's sockets follow, kept current by the bus and, failing that, by one poll."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from uuid import UUID

from django.db import Error as DatabaseError

from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.pools import in_store
from chat_scopes.store import transcript
from chat_scopes.store.transcript import Changes, Cursor
from chat_scopes.streaming import bus
from chat_scopes.streaming.channel_layer import relay
from chat_scopes.streaming.live_answer import Mirror

logger = logging.getLogger("chat_scopes")

POLL_SECONDS = 1.0
POLL_ROWS = 900
RENDER_SECONDS = 0.1


class Feed:
    """What is known of one conversation. Followers pull from it, so a slow one makes nothing pile up."""

    __slots__ = ("_ended", "_reads", "mirror", "pk", "uuid", "version", "wakers")

    def __init__(self, pk: int, uuid: UUID) -> None:
        self.pk, self.uuid = pk, uuid
        self.version = 0
        self.mirror: Mirror | None = None
        self.wakers: list[Callable[[], None]] = []
        self._ended = 0
        self._reads: dict[tuple[Cursor | None, int], asyncio.Future[Changes | None]] = {}

    def wake(self) -> None:
        for wake in self.wakers:
            wake()

    def mirror_of(self, workflow_id: UUID | str, message_id: int) -> Mirror | None:
        """None for an answer that is known to have ended."""
        if message_id > self._ended and (self.mirror is None or self.mirror.message_id < message_id):
            self.mirror = Mirror(self.uuid, UUID(str(workflow_id)), message_id)
            self.mirror.ask()
        return self.mirror if self.mirror and self.mirror.message_id == message_id else None

    def end(self, message_id: int) -> None:
        self._ended = max(self._ended, message_id)
        if self.mirror and self.mirror.message_id <= message_id:
            self.mirror = None

    async def read(self, cursor: Cursor | None) -> Changes | None:
        """Tabs that are equally far share one read."""
        key = (cursor, self.version)
        if key not in self._reads:
            read = self._reads[key] = asyncio.ensure_future(self._read(cursor))
            read.add_done_callback(lambda _: (self._reads.pop(key), read.cancelled() or read.exception()))
        return await asyncio.shield(self._reads[key])

    async def _read(self, cursor: Cursor | None) -> Changes | None:
        changes = await in_store(transcript.changes, self.pk, cursor)
        return await asyncio.to_thread(changes.with_html) if changes and changes.lacks_html else changes


class Hub:
    _by_loop: dict[asyncio.AbstractEventLoop, "Hub"] = {}

    @classmethod
    def current(cls) -> "Hub":
        loop = asyncio.get_running_loop()
        return cls._by_loop.get(loop) or cls._by_loop.setdefault(loop, cls(loop))

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._feeds: dict[str, Feed] = {}
        self._unrendered: set[Feed] = set()
        self._render_timer: asyncio.TimerHandle | None = None
        self._poller = engine.spawn(self._poll(), "poll")
        bus.listeners[loop] = self._hear

    def join(self, pk: int, uuid: UUID, wake: Callable[[], None]) -> Feed:
        key = str(uuid)
        if key not in self._feeds:
            self._feeds[key] = Feed(pk, uuid)
            relay.subscribe(key)
        self._feeds[key].wakers.append(wake)
        return self._feeds[key]

    def leave(self, feed: Feed, wake: Callable[[], None]) -> None:
        feed.wakers.remove(wake)
        if not feed.wakers:
            del self._feeds[str(feed.uuid)]
            self._unrendered.discard(feed)
            relay.unsubscribe(str(feed.uuid))
        if not self._feeds:
            self._poller.cancel()
            del bus.listeners[self._loop], self._by_loop[self._loop]

    def touch(self, feed: Feed) -> None:
        """The feed's mirror has changed."""
        feed.wake()
        self._unrendered.add(feed)
        if self._render_timer is None:
            self._render_timer = self._loop.call_later(RENDER_SECONDS, self._render)

    def _hear(self, news: Sequence[bus.News]) -> None:
        for item in news:
            if (feed := self._feeds.get(item.conversation)) is None:
                continue
            if isinstance(item, bus.Changed):
                feed.version = max(feed.version, item.version)
                feed.wake()
            elif mirror := feed.mirror_of(item.workflow, item.message_id):
                if isinstance(item, bus.Recap):
                    mirror.repair(bus.Checkpoint(item.seq, item.parts))
                else:
                    mirror.add(item)
                self.touch(feed)

    def _render(self) -> None:
        feeds, self._unrendered, self._render_timer = self._unrendered, set(), None
        quiet_since = time.monotonic() - RENDER_SECONDS * 0.8
        for feed in feeds:
            if feed.mirror and feed.mirror.rendered_at > quiet_since:
                self._unrendered.add(feed)
            elif feed.mirror and feed.mirror.unrendered:
                feed.mirror.render()
                self.touch(feed)
        if self._unrendered and self._render_timer is None:
            self._render_timer = self._loop.call_later(RENDER_SECONDS, self._render)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            feeds = list(self._feeds.values())
            try:
                for start in range(0, len(feeds), POLL_ROWS):
                    await self._repair(feeds[start : start + POLL_ROWS])
            except DatabaseError as error:
                logger.warning("could not read the followed conversations: %r", error)
            except Exception:
                logger.exception("the poll failed")

    async def _repair(self, feeds: list[Feed]) -> None:
        stored = await in_store(transcript.versions, [feed.pk for feed in feeds])
        behind = {}
        for feed in feeds:
            version, seq = stored.get(feed.pk, (bus.GONE, None))
            feed.version = max(feed.version, version)
            feed.wake()
            if seq and feed.mirror and feed.mirror.seq < seq:
                behind[feed.mirror.message_id] = feed, feed.mirror
        if behind:
            for message_id, checkpoint in (await in_store(transcript.drafts, list(behind))).items():
                feed, mirror = behind[message_id]
                mirror.repair(checkpoint)
                if time.monotonic() - mirror.heard_at > POLL_SECONDS:  # Asking a slow layer would only slow it more.
                    mirror.ask()
                self.touch(feed)
