"""Keeps the feeds of one event loop current: from the bus, and from one poll that makes up for lost news."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from uuid import UUID

from django.db import Error as DatabaseError

from chat_scopes.store import changes
from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.locking import DELETED
from chat_scopes.streaming.bus import Bus
from chat_scopes.streaming.feed import Feed, InStore, Render
from chat_scopes.streaming.news import Batch, Changed, News, Snapshot

logger = logging.getLogger("chat_scopes")

POLL_SECONDS = 1.0
POLL_ROWS = 900
RENDER_SECONDS = 0.1
QUIET_SECONDS = 0.15  # Longer than the gap between the batches of an answer that goes on.


class Hub:
    """It listens and polls only while it has a subscription."""

    def __init__(self, bus: Bus, in_store: InStore) -> None:
        self.bus, self.in_store = bus, in_store
        self._feeds: dict[str, Feed] = {}
        self._poller: asyncio.Task[None] | None = None
        self._to_render: set[Feed] = set()
        self._render_timer: asyncio.TimerHandle | None = None

    def join(self, pk: int, uuid: UUID, render: Render, wake: Callable[[], None]) -> Feed:
        """Return the conversation's feed. `wake` is called whenever it may have changed."""
        if self._poller is None:
            self._poller = asyncio.create_task(self._poll(), name="chat-scopes poll")
            self.bus.listeners[asyncio.get_running_loop()] = self._hear
        topic = str(uuid)
        if topic not in self._feeds:
            self._feeds[topic] = Feed(pk, uuid, self.bus, self.in_store, render)
            self.bus.layer.subscribe(topic)
        self._feeds[topic].wakers.append(wake)
        return self._feeds[topic]

    def leave(self, feed: Feed, wake: Callable[[], None]) -> None:
        feed.wakers.remove(wake)
        if not feed.wakers:
            del self._feeds[str(feed.uuid)]
            self._to_render.discard(feed)
            self.bus.layer.unsubscribe(str(feed.uuid))
        if self._poller and not self._feeds:
            del self.bus.listeners[self._poller.get_loop()]
            self._poller.cancel()
            if self._render_timer:
                self._render_timer.cancel()
            self._poller = self._render_timer = None

    def answer_changed(self, feed: Feed) -> None:
        feed.wake()
        self._render_later(feed)

    def _hear(self, news: Sequence[News]) -> None:
        for item in news:
            if not isinstance(item, Changed | Batch | Snapshot) or not (feed := self._feeds.get(item.conversation)):
                continue
            if isinstance(item, Changed):
                feed.note_version(item.version)
            elif answer := feed.live_answer(item.workflow, item.message_id):
                if isinstance(item, Snapshot):
                    answer.repair(Checkpoint(item.seq, item.parts, item.activity))
                else:
                    answer.add(item)
                self.answer_changed(feed)

    def _render_later(self, feed: Feed) -> None:
        self._to_render.add(feed)
        if self._render_timer is None:
            self._render_timer = asyncio.get_running_loop().call_later(RENDER_SECONDS, self._render)

    def _render(self) -> None:
        """Text is rendered as it arrives. This renders what was left over in the answers that have gone quiet."""
        feeds, self._to_render, self._render_timer = self._to_render, set(), None
        quiet_since = time.monotonic() - QUIET_SECONDS
        for feed in feeds:
            if feed.answer and feed.answer.heard_at > quiet_since:
                self._render_later(feed)
            elif feed.answer and feed.answer.needs_rendering:
                feed.answer.render()
                self.answer_changed(feed)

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
        stored = await self.in_store(changes.versions, [feed.pk for feed in feeds])
        behind = {}
        for feed in feeds:
            version, saved_seq = stored.get(feed.pk, (DELETED, None))
            feed.note_version(version)
            if saved_seq and feed.answer and feed.answer.seq < saved_seq:
                behind[feed.answer.message_id] = feed, feed.answer
        if not behind:
            return
        for message_id, checkpoint in (await self.in_store(changes.drafts, list(behind))).items():
            feed, answer = behind[message_id]
            answer.repair(checkpoint)
            # If batches do arrive, only late, asking the layer for more would slow it further.
            if time.monotonic() - answer.heard_at > POLL_SECONDS:
                feed.request_snapshot(answer)
            self.answer_changed(feed)
