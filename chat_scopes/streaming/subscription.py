"""One socket's place in one conversation. It sends whatever lies between that place and the present."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Literal
from uuid import UUID

from django.db import Error as DatabaseError
from django.utils.translation import gettext as _

from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.pools import in_store
from chat_scopes.store import transcript
from chat_scopes.store.transcript import Changes, Cursor, Entry
from chat_scopes.streaming import bus
from chat_scopes.streaming.hub import Hub
from chat_scopes.streaming.live_answer import Mirror
from chat_scopes.transports import frames
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Page

logger = logging.getLogger("chat_scopes")


class Follower:
    def __init__(
        self,
        send: Callable[[str], Awaitable[None]],
        pk: int,
        uuid: UUID,
        scope_id: int | str,
        cursor: Cursor | None,
    ) -> None:
        """Without a cursor, it starts with a replay."""
        self.uuid = uuid
        self.closed = False
        self._send = send
        self._scope_id = scope_id
        self._cursor = cursor
        self._must_read = True
        self._echoes: tuple[int, ...] = ()
        # The turn that this socket has seen open, its answer, and how many of the mirror's frames were sent.
        self._workflow_id: UUID | None = None
        self._answer: ChatMessage | None = None
        self._count = 0
        # The feed drops a mirror once the fastest socket has seen its turn end. This one may still have to show it.
        self._mirror: Mirror | None = None
        self._pump: asyncio.Task[None] | None = None
        self._caught_up: asyncio.Future[None] | None = None
        self._hub = Hub.current()
        self._feed = self._hub.join(pk, uuid, self._wake)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._hub.leave(self._feed, self._wake)
            if self._pump and self._pump is not asyncio.current_task():
                self._pump.cancel()

    async def catch_up(self, version: int = 0, echo: int | None = None, *, read: bool = False) -> None:
        """Return once all up to this version was sent, and the prompt with the id `echo`. With `read`: all stored."""
        if read:
            stored = await in_store(transcript.versions, [self._feed.pk])
            version = stored.get(self._feed.pk, (bus.GONE, None))[0]
        self._feed.version = max(self._feed.version, version)
        self._echoes += (echo,) if echo else ()
        self._wake()
        if self._pump:  # On a slow socket it runs for as long as text keeps coming, and a stop must still be heard.
            self._caught_up = self._caught_up or asyncio.get_running_loop().create_future()
            await asyncio.wait([self._pump, self._caught_up], return_when=asyncio.FIRST_COMPLETED)

    def _wake(self) -> None:
        if self._pump is None and self._is_behind():
            self._pump = engine.spawn(self._run(), "follower")

    def _is_behind(self) -> bool:
        return not self.closed and (self._has_text() or self._has_changes() or bool(self._echoes))

    def _has_changes(self) -> bool:
        return self._must_read or self._cursor is None or self._cursor.version < self._feed.version

    def _has_text(self) -> bool:
        mirror = self._mirror
        return bool(mirror and self._answer and mirror is self._feed.mirror and mirror.count > self._count)

    async def _run(self) -> None:
        try:
            while self._is_behind():
                for text in self._streamed() if self._has_text() else ():
                    await self._send(text)
                if self._has_changes():
                    changes = await self._feed.read(self._cursor)
                    for frame in self._changed(changes) if changes else self._deleted():
                        await self._send(frame.encode())
                elif self._echoes:
                    await self._send_again(self._echoes[0])
                if self._caught_up and not (self._has_changes() or self._echoes):
                    self._caught_up.set_result(None)
                    self._caught_up = None
        except DatabaseError as error:  # The next poll wakes this follower again.
            logger.warning("could not read conversation_id=%s: %r", self.uuid, error)
        finally:
            self._pump = None

    async def _send_again(self, prompt_id: int) -> None:
        """A repeated prompt goes out as of the socket's own version, so that it undoes and foretells nothing."""
        assert self._cursor
        version, prompt = await in_store(transcript.prompt, self._feed.pk, prompt_id)
        self._feed.version = max(self._feed.version, version)
        if prompt is None:
            self._echoed(prompt_id)
        elif version <= self._cursor.version:
            await self._send(self._message("message", prompt).encode())

    def _echoed(self, message_id: int) -> None:
        self._echoes = tuple(owed for owed in self._echoes if owed != message_id)

    def _streamed(self) -> list[str]:
        mirror = self._mirror
        assert mirror and self._answer
        recent, self._count = mirror.frames_after(self._count), mirror.count
        return recent if recent is not None else [self._message("message", self._live(self._answer)).encode()]

    def _deleted(self) -> Iterator[frames.Frame]:
        self.close()
        yield frames.Notice(
            conversation_id=self.uuid, type="chat_closed", status="deleted", message=_("The conversation was deleted.")
        )

    def _changed(self, changes: Changes) -> Iterator[frames.Frame]:
        entries = changes.entries
        self._cursor, self._must_read = changes.cursor, False
        for entry in entries:
            if entry.message.status == "streaming":
                self._hold(entry)
        if changes.info and changes.replay is not None:
            if self._answer:
                yield from self._end(next((entry for entry in entries if entry.message.id == self._answer.id), None))
            yield from self._replay(changes.info, changes.replay)
            entries = [e for e in entries if e.message.role == "assistant" and e.opened_version > changes.since]
            # The replay shows a running answer, so no turn that came and went before it may open now.
            entries = [e for e in entries if e.message.status == "streaming"] or entries
        for entry in entries:
            yield from self._entry(entry, changes.since)
        if changes.info and changes.replay is None:
            yield frames.InfoFrame(**self._ids(), type="info", data=changes.info)

    def _replay(self, info: ChatConversationInfo, page: Page[ChatMessage]) -> Iterator[frames.Frame]:
        yield frames.InfoFrame(**self._ids(), type="conversation_loaded", data=info)
        for message in page.results:
            yield self._message("history_message", self._live(message))
        yield frames.HistoryComplete(**self._ids(), message=_("The conversation is loaded."), before=page.next)

    def _entry(self, entry: Entry, since: int) -> Iterator[frames.Frame]:
        message = entry.message
        if entry.opened_version > since and message.workflow_id != self._workflow_id:
            self._workflow_id = message.workflow_id
            yield frames.Connected(**self._ids(), message=_("The answer is under way."), scope_id=self._scope_id)
        if message.status == "streaming":
            self._answer, self._count = message, self._mirror.count if self._mirror else 0
            yield self._message("message", self._live(message))
        elif message.role == "assistant" and message.workflow_id == self._workflow_id:
            yield from self._end(entry)
        elif message.position is not None:
            yield self._message("message", message)

    def _end(self, entry: Entry | None) -> Iterator[frames.Frame]:
        """Without an entry, the conversation was cleared under the turn."""
        if entry and (self._answer or entry.message.position is not None):
            yield self._message("message_complete", entry.message)
        if ended := entry.message if entry else self._answer:
            self._feed.end(ended.id)
            if self._mirror and self._mirror.message_id == ended.id:
                self._mirror = None
        if entry and (error := entry.message.error):
            yield frames.Error(**self._ids(), status=error.status, message=error.message)
        else:
            yield frames.WorkflowComplete(**self._ids(), status=entry.turn_status if entry else "stopped")
        self._workflow_id = self._answer = None

    def _hold(self, entry: Entry) -> None:
        message = entry.message
        if message.workflow_id and (self._mirror is None or self._mirror.message_id != message.id):
            self._mirror = self._feed.mirror_of(message.workflow_id, message.id)
        if self._mirror:
            self._mirror.repair(bus.checkpoints.get(message.id) or bus.Checkpoint(entry.draft_seq, message.parts))
            self._hub.touch(self._feed)

    def _live(self, message: ChatMessage) -> ChatMessage:
        """A streaming answer as the mirror has it, which is ahead of the database."""
        if self._mirror and message.status == "streaming":
            return message.model_copy(update={"parts": self._mirror.snapshot()})
        return message

    def _message(
        self, type: Literal["message", "history_message", "message_complete"], data: ChatMessage
    ) -> frames.Frame:
        self._echoed(data.id)
        return frames.MessageFrame(**self._ids(), type=type, data=data)

    def _ids(self) -> dict[str, Any]:
        return {"conversation_id": self.uuid, "workflow_id": self._workflow_id}
