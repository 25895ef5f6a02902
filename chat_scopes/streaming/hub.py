"""Keeps the conversations that one event loop follows current, from the bus and from a poll of the database.

The poll makes up for news that the bus has lost.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import Error as DatabaseError

from chat_scopes.rendering import needs_html, page_with_html, with_html
from chat_scopes.store import updates
from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.locking import DELETED
from chat_scopes.store.updates import Changes, Cursor
from chat_scopes.streaming.bus import Bus
from chat_scopes.streaming.live_answer import LiveAnswer
from chat_scopes.streaming.news import Batch, Changed, News, Snapshot, SnapshotWanted

logger = logging.getLogger("chat_scopes")

POLL_SECONDS = 1.0
POLL_ROWS = 900
RENDER_SECONDS = 0.1
QUIET_SECONDS = 0.15  # An answer with no batch for this long has paused, and its remaining text is rendered.

# Runs a function of the store on a thread: `await in_store(function, *args)`.
InStore = Callable[..., Awaitable[Any]]
# Starts a function on the rendering thread of the conversation's owner: `render(function, *args)`.
Render = Callable[..., Future[Any]]


class Feed:
    """What this process knows of one conversation. Its subscriptions share it, and each reads at its own pace."""

    __slots__ = (
        "_bus",
        "_in_store",
        "_last_ended_id",
        "_reads",
        "_render",
        "answer",
        "pk",
        "uuid",
        "version",
        "wakers",
    )

    def __init__(self, pk: int, uuid: UUID, bus: Bus, in_store: InStore, render: Render) -> None:
        self.pk, self.uuid = pk, uuid
        self.version = 0  # The newest version that is known to exist.
        self.answer: LiveAnswer | None = None
        self.wakers: list[Callable[[], None]] = []
        self._bus, self._in_store, self._render = bus, in_store, render
        self._last_ended_id = 0
        self._reads: dict[tuple[Cursor | None, int], asyncio.Future[Changes | None]] = {}

    def wake(self) -> None:
        for wake in self.wakers:
            wake()

    def note_version(self, version: int) -> None:
        self.version = max(self.version, version)
        self.wake()

    def live_answer(self, workflow_id: UUID | str, message_id: int) -> LiveAnswer | None:
        """Return the live copy of this answer, or None once it has ended."""
        if message_id > self._last_ended_id and (self.answer is None or self.answer.message_id < message_id):
            self.answer = LiveAnswer(self.uuid, UUID(str(workflow_id)), message_id)
            self.request_snapshot(self.answer)
        return self.answer if self.answer and self.answer.message_id == message_id else None

    def request_snapshot(self, answer: LiveAnswer) -> None:
        self._bus.request_snapshot(
            SnapshotWanted(conversation=str(self.uuid), workflow=str(answer.workflow_id), message_id=answer.message_id)
        )

    def note_ended(self, message_id: int) -> None:
        self._last_ended_id = max(self._last_ended_id, message_id)
        if self.answer and self.answer.message_id <= message_id:
            self.answer = None

    async def changes_after(self, cursor: Cursor | None) -> Changes | None:
        """Read from the store, unless this process has just written them. Subscriptions at one cursor share a read."""
        if written := self._bus.last_commits.leading(self.uuid, cursor, self.version):
            return written
        key = (cursor, self.version)
        if key not in self._reads:
            read = self._reads[key] = asyncio.ensure_future(self._read(cursor))
            # Fetching the exception keeps asyncio from logging it when no subscription is left to await it.
            read.add_done_callback(lambda _: (self._reads.pop(key), read.cancelled() or read.exception()))
        return await asyncio.shield(self._reads[key])

    async def _read(self, cursor: Cursor | None) -> Changes | None:
        found: Changes | None = await self._in_store(updates.after, self.pk, cursor)
        if found and (found.replay or any(needs_html(changed.message) for changed in found.messages)):
            found = await asyncio.wrap_future(self._render(_with_html, found))
        return found


def _with_html(found: Changes) -> Changes:
    messages = [replace(changed, message=with_html(changed.message)) for changed in found.messages]
    return replace(found, messages=messages, replay=found.replay and page_with_html(found.replay))


class Hub:
    """Holds a `Feed` for each followed conversation. It listens and polls only while it has a subscription."""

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
        """Render the remaining text of answers that have paused. Other answers are rendered as batches arrive."""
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
        stored = await self.in_store(updates.versions, [feed.pk for feed in feeds])
        behind = {}
        for feed in feeds:
            version, saved_seq = stored.get(feed.pk, (DELETED, None))
            feed.note_version(version)
            if saved_seq and feed.answer and feed.answer.seq < saved_seq:
                behind[feed.answer.message_id] = feed, feed.answer
        if not behind:
            return
        for message_id, checkpoint in (await self.in_store(updates.drafts, list(behind))).items():
            feed, answer = behind[message_id]
            answer.repair(checkpoint)
            # Ask only if no batches arrive. If they arrive late, the channel layer is overloaded already.
            if time.monotonic() - answer.heard_at > POLL_SECONDS:
                feed.request_snapshot(answer)
            self.answer_changed(feed)
