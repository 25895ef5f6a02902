"""What this process knows of one conversation. Its subscriptions share it, and each pulls from it at its own pace."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any
from uuid import UUID

from chat_scopes.rendering.messages import needs_html, page_with_html, with_html
from chat_scopes.store import changes
from chat_scopes.store.changes import Changes, Cursor
from chat_scopes.streaming.bus import Bus
from chat_scopes.streaming.live_answer import LiveAnswer
from chat_scopes.streaming.news import SnapshotWanted

# Runs a function of the store on a thread: `await in_store(function, *args)`.
InStore = Callable[..., Awaitable[Any]]
# Starts a function on the rendering thread of the conversation's owner: `render(function, *args)`.
Render = Callable[..., Future[Any]]


class Feed:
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
        """Read from the store. Subscriptions at the same cursor share one read."""
        key = (cursor, self.version)
        if key not in self._reads:
            read = self._reads[key] = asyncio.ensure_future(self._read(cursor))
            # Fetching the exception keeps asyncio from logging it when no subscription is left to await it.
            read.add_done_callback(lambda _: (self._reads.pop(key), read.cancelled() or read.exception()))
        return await asyncio.shield(self._reads[key])

    async def _read(self, cursor: Cursor | None) -> Changes | None:
        found: Changes | None = await self._in_store(changes.after, self.pk, cursor)
        if found and (found.replay or any(needs_html(changed.message) for changed in found.messages)):
            found = await asyncio.wrap_future(self._render(_with_html, found))
        return found


def _with_html(found: Changes) -> Changes:
    messages = [replace(changed, message=with_html(changed.message)) for changed in found.messages]
    return replace(found, messages=messages, replay=found.replay and page_with_html(found.replay))
