"""Carries news of conversations to this process's hubs and, through the channel layer, to other processes.

News only makes readers faster. Any of it may be lost, since a hub also polls the database.
"""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from typing import Any, Protocol
from uuid import UUID

from cachetools import LRUCache

from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.updates import Changes, Cursor
from chat_scopes.streaming.channel_layer import ChannelLayer
from chat_scopes.streaming.news import Batch, Changed, News, Snapshot, SnapshotWanted, StopWanted

# The topic for requests to stop. Every process that runs turns subscribes to it. Other topics are conversations' UUIDs.
STOPS = "stops"
RECENT_CONVERSATIONS = 500


class Writer(Protocol):
    """A turn that runs in this process."""

    @property
    def checkpoint(self) -> Checkpoint: ...

    def stop(self) -> None: ...

    def steer(self) -> None: ...


class LastCommits:
    """This process's last commit to each recent conversation: its version, and its changes if its writer gave them.

    Those changes spare subscriptions a read. They are dropped at the next commit, so a subscription that begins too
    late to hear of that commit reads the database.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commits: LRUCache[UUID, tuple[int, Changes | None]] = LRUCache(RECENT_CONVERSATIONS)

    def note(self, conversation_id: UUID, version: int, written: Changes | None = None) -> None:
        with self._lock:
            if version > self._commits.get(conversation_id, (0, None))[0]:  # Threads may report out of order.
                self._commits[conversation_id] = version, written

    def leading(self, conversation_id: UUID, cursor: Cursor | None, version: int) -> Changes | None:
        """The last commit's changes, if they lead from exactly this cursor to exactly this version."""
        with self._lock:
            last, written = self._commits.get(conversation_id, (0, None))
        fits = written and last == version and cursor == written.cursor._replace(version=written.since)
        return written if fits else None


class Bus:
    """Its methods may be called from any thread."""

    def __init__(self, call_on_loop: Callable[..., None]) -> None:
        self.layer = ChannelLayer(call_on_loop, self._receive)
        self.listeners: dict[asyncio.AbstractEventLoop, Callable[[Sequence[News]], None]] = {}
        self.writers: dict[str, Writer] = {}  # By workflow id.
        self.last_commits = LastCommits()

    def announce(self, conversation_id: UUID, version: int) -> None:
        self.last_commits.note(conversation_id, version)
        changed = Changed(conversation=str(conversation_id), version=version)
        self._deliver([changed])
        self.layer.send([(changed.conversation, changed)])

    def publish(self, batches: Sequence[Batch]) -> None:
        """Most answers are read only in the process that writes them, so text is sent to others only on demand."""
        self._deliver(batches)
        self.layer.send([(batch.conversation, batch) for batch in batches], on_demand=True)

    def request_snapshot(self, wanted: SnapshotWanted) -> None:
        """Ask another process for an answer's text so far. That process then also sends the later batches."""
        if wanted.workflow not in self.writers:
            self.layer.send([(wanted.conversation, wanted)])

    def request_stop(self, workflow_id: UUID, *, steering: bool = False) -> None:
        wanted = StopWanted(workflow=str(workflow_id), steering=steering)
        if wanted.workflow in self.writers:
            self._receive(wanted)
        else:
            self.layer.send([(STOPS, wanted)])

    def _deliver(self, news: Sequence[News]) -> None:
        for loop, listener in list(self.listeners.items()):
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(listener, news, context=Context())

    def _receive(self, news: News) -> None:
        match news:
            case StopWanted():
                if writer := self.writers.get(news.workflow):
                    (writer.steer if news.steering else writer.stop)()
            case SnapshotWanted(conversation=topic, workflow=workflow, message_id=message_id):
                if writer := self.writers.get(workflow):
                    about: dict[str, Any] = {"conversation": topic, "workflow": workflow, "message_id": message_id}
                    self.layer.send([(topic, Snapshot(**about, **writer.checkpoint._asdict()))])
            case _:
                self._deliver([news])
