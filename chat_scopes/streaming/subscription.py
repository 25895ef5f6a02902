"""One reader's place in one conversation. Iterating over it yields the events between that place and the present.

Nothing is queued for a reader. A slow one simply gets fewer, larger steps: a snapshot in place of many pieces of text.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db import Error as DatabaseError
from django.urls import get_script_prefix, set_script_prefix
from django.utils import translation

from chat_scopes.rendering.cards import Tools, calls_any, page_with_cards, with_card, with_cards
from chat_scopes.store import updates
from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.locking import DELETED
from chat_scopes.store.updates import ChangedMessage, Changes, Cursor
from chat_scopes.streaming import events
from chat_scopes.streaming.events import Event
from chat_scopes.streaming.hub import Hub, Render
from chat_scopes.streaming.live_answer import LiveAnswer
from chat_scopes.values import privacy
from chat_scopes.values.privacy import Reader
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Page

logger = logging.getLogger("chat_scopes")


@dataclass(frozen=True)
class CardRenderer:
    """Adds labels and cards to the tool calls in one reader's events."""

    tools: Tools
    # Runs a function on a thread. A template is the host's code, and may use the database.
    in_service: Callable[..., Awaitable[Any]]

    async def add_to(self, event: Event) -> Event:
        """A copy of the event with its cards, in the active language. Other readers may share the original."""
        match event:
            case events.PartSet() if calls_any([event.part], self.tools):
                return replace(event, part=await self._render(with_card, event.part))
            case events.MessageSet() | events.AnswerStored() if calls_any(event.message.parts, self.tools):
                return replace(event, message=await self._render(with_cards, event.message))
            case events.Replay() if any(calls_any(message.parts, self.tools) for message in event.page.results):
                return replace(event, page=await self._render(page_with_cards, event.page))
        return event

    async def _render(self, add_cards: Callable[[Any, Tools], Any], value: Any) -> Any:
        language, prefix = translation.get_language(), get_script_prefix()

        def as_for_the_reader() -> Any:
            before = get_script_prefix()
            set_script_prefix(prefix)  # For `{% url %}`.
            try:
                with translation.override(language):
                    return add_cards(value, self.tools)
            finally:
                set_script_prefix(before)

        return await self.in_service(as_for_the_reader)


class Subscription:
    def __init__(
        self,
        hub: Hub,
        pk: int,
        uuid: UUID,
        scope_id: int | str | None,
        cursor: Cursor | None,
        render: Render,
        reader: Reader,
        cards: CardRenderer | None = None,
    ) -> None:
        """Without a cursor, the first event is a replay. Call `close` when done."""
        self.conversation_id = uuid
        self.closed = False
        self._scope_id = scope_id
        self._reader, self._cards = reader, cards
        self._is_shared = False
        self._cursor = cursor
        self._has_read = False
        self._echoes: tuple[int, ...] = ()  # The ids of stored prompts to yield again, to acknowledge a duplicate send.
        # The turn that this reader has seen open, its answer, and how many of the live answer's events it has had.
        self._workflow_id: UUID | None = None
        self._answer_id: int | None = None
        self._answer: ChatMessage | None = None
        self._event_count = 0
        self._is_own_turn = False
        # The feed drops a live answer when the fastest reader sees it end. A slower reader may still need it.
        self._live: LiveAnswer | None = None
        self._woken: asyncio.Future[None] | None = None
        self._caught_up: asyncio.Future[None] | None = None
        self._tick_timer: asyncio.TimerHandle | None = None
        self._tick_due = False
        self._hub = hub
        self._feed = hub.join(pk, uuid, render, self._wake)

    async def __aiter__(self) -> AsyncIterator[Event]:
        while not self.closed:
            if self._tick_due:
                self._tick_due = False
                yield events.Tick(**self._ids())
            for event in self._visible(self._streamed()):
                yield await self._with_cards(event)
            failed = False
            try:
                for event in self._visible(await self._stored()):
                    yield await self._with_cards(event)
                    del event  # It may be a whole page, which an idle reader should not keep.
            except Exception as error:  # The hub's next poll wakes this subscription to try again.
                failed, is_bug = True, not isinstance(error, DatabaseError)
                logger.warning("could not read conversation_id=%s: %r", self.conversation_id, error, exc_info=is_bug)
            if failed or not self._has_stored():
                self._release_waiters()
            if not self.closed and (failed or not self._is_behind()):
                self._woken = asyncio.get_running_loop().create_future()
                await self._woken

    @property
    def follows_turn(self) -> bool:
        """Whether a turn is running, as far as this process has heard, or another member may write at any moment."""
        return not self.closed and bool(self._workflow_id or self._feed.answer or self._is_shared)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._hub.leave(self._feed, self._wake)
            if self._tick_timer:
                self._tick_timer.cancel()
            self._release_waiters()
            self._wake()

    def tick_every(self, seconds: float) -> None:
        """Yield a `Tick` this often, so that a reader needs no timeout around each of its waits."""

        def tick() -> None:
            self._tick_due = True
            self._wake()
            self.tick_every(seconds)

        self._tick_timer = asyncio.get_running_loop().call_later(seconds, tick)

    async def catch_up(self, version: int | None = None, echo: int | None = None) -> None:
        """Wait until the reader has taken all events up to this version, by default the one that is stored now.

        `echo` is the id of a prompt to yield again. Streaming text is not waited for, since it may never pause.
        """
        if version is None:
            stored = await self._hub.in_store(updates.versions, [self._feed.pk])
            version, _seq = stored.get(self._feed.pk, (DELETED, None))
        if not self.closed:
            self._echoes += (echo,) if echo else ()
            self._caught_up = self._caught_up or asyncio.get_running_loop().create_future()
            self._feed.note_version(version)
            await asyncio.shield(self._caught_up)

    def _visible(self, unfiltered: Iterable[Event]) -> Iterator[Event]:
        """Every event passes through here on its way out, on any transport."""
        return filter(None, map(self._for_reader, unfiltered))

    def _for_reader(self, event: Event) -> Event | None:
        match event:
            case events.TextAdded() | events.PartSet() if not self._is_own_turn:
                return self._live.for_others.of(event) if self._live else None
            case events.MessageSet() | events.AnswerStored():
                return replace(event, message=privacy.shown_to(self._reader, event.message))
            case events.Replay():
                shown = [privacy.shown_to(self._reader, message) for message in event.page.results]
                return replace(event, page=event.page.model_copy(update={"results": shown}))
        return event

    async def _with_cards(self, event: Event) -> Event:
        return await self._cards.add_to(event) if self._cards else event

    def _wake(self) -> None:
        if self._woken and not self._woken.done() and (self.closed or self._caught_up or self._is_behind()):
            self._woken.set_result(None)

    def _release_waiters(self) -> None:
        if self._caught_up:
            self._caught_up.set_result(None)
            self._caught_up = None

    def _is_behind(self) -> bool:
        return self._tick_due or self._has_streamed() or self._has_stored()

    def _has_streamed(self) -> bool:
        live = self._live
        return bool(self._answer and live and live is self._feed.answer and live.event_count > self._event_count)

    def _has_stored(self) -> bool:
        return self._has_changes() or bool(self._echoes)

    def _has_changes(self) -> bool:
        return not self._has_read or self._cursor is None or self._cursor.version < self._feed.version

    def _streamed(self) -> list[Event]:
        """The streaming answer's new events."""
        if not (self._live and self._answer and self._has_streamed()):
            return []
        recent, self._event_count = self._live.events_after(self._event_count), self._live.event_count
        return [self._message_set(self._answer)] if recent is None else recent

    async def _stored(self) -> Iterator[Event]:
        """The events for what is new in the database. If nothing is, the next prompt that is to be repeated."""
        if self._has_changes():
            found = await self._feed.changes_after(self._cursor)
            return self._apply(found) if found else self._deleted()
        return iter(await self._echo(self._echoes[0]) if self._echoes else ())

    async def _echo(self, prompt_id: int) -> list[Event]:
        """The event that repeats a prompt. It waits until this reader has all earlier changes, to stay in order."""
        assert self._cursor
        version, prompt = await self._hub.in_store(updates.prompt, self._feed.pk, prompt_id)
        if version > self._cursor.version:
            self._feed.note_version(version)
            return []
        self._drop_echo(prompt_id)
        return [self._message_set(prompt)] if prompt else []

    def _drop_echo(self, message_id: int) -> None:
        self._echoes = tuple(owed for owed in self._echoes if owed != message_id)

    def _deleted(self, *, removed: bool = False) -> Iterator[Event]:
        yield events.Deleted(conversation_id=self.conversation_id, workflow_id=None, removed=removed)
        self.close()

    def _apply(self, found: Changes) -> Iterator[Event]:
        if found.member_ids and self._reader.user_id not in found.member_ids:
            yield from self._deleted(removed=True)
            return
        messages, self._is_shared = found.messages, len(found.member_ids) > 1
        self._cursor, self._has_read = found.cursor, True
        for changed in messages:
            if changed.message.status == "streaming" and changed.message.workflow_id:
                self._follow_live(changed.message.workflow_id, changed.message.id, changed.checkpoint)
        since = found.since
        if found.info and found.replay:
            followed = next((m for m in messages if m.message.id == self._answer_id), None)
            if followed and followed.message.status == "streaming":  # It has outlived an erasure, and opens again.
                self._workflow_id, since = None, followed.opened_version - 1
            elif self._answer_id:
                yield from self._end_turn(followed)
            yield self._replay(found.info, found.replay)
            # The replay holds the messages. What remains is to open and end the turns that the reader has not seen.
            answers = [m for m in messages if m.message.role == "assistant" and m.opened_version > since]
            # If the replay has a running answer, skip the earlier turns, which would seem to end after it began.
            messages = [m for m in answers if m.message.status == "streaming"] or answers
        for changed in messages:
            yield from self._apply_message(changed, since)
        if found.info and not found.replay:
            yield events.TitleChanged(**self._ids(), info=found.info)

    def _replay(self, info: ChatConversationInfo, page: Page[ChatMessage]) -> Event:
        for message in page.results:
            self._drop_echo(message.id)
        current = page.model_copy(update={"results": [self._current(message) for message in page.results]})
        return events.Replay(**self._ids(), info=info, page=current)

    def _apply_message(self, changed: ChangedMessage, since: int) -> Iterator[Event]:
        message = changed.message
        if changed.opened_version > since and message.workflow_id != self._workflow_id:
            self._workflow_id = message.workflow_id
            yield events.TurnOpened(**self._ids(), scope_id=self._scope_id)
        if message.status == "streaming":
            self._answer_id, self._answer = message.id, message
            self._is_own_turn = privacy.is_own(self._reader, message.user_id)
            self._event_count = self._live.event_count if self._live else 0
            yield self._message_set(message)
        elif message.role == "assistant" and message.workflow_id == self._workflow_id:
            yield from self._end_turn(changed)
        elif message.position is not None or message.status == "queued":  # With no position, it was withdrawn.
            yield self._message_set(message)

    def _end_turn(self, changed: ChangedMessage | None) -> Iterator[Event]:
        """`changed` is the turn's answer, or None if the conversation was cleared while it ran."""
        if changed and (self._answer_id or changed.message.position is not None):
            yield events.AnswerStored(**self._ids(), message=changed.message)
        if answer_id := changed.message.id if changed else self._answer_id:
            self._feed.note_ended(answer_id)
            if self._live and self._live.message_id == answer_id:
                self._live = None
        if error := changed and changed.message.error and privacy.shown_to(self._reader, changed.message).error:
            yield events.TurnFailed(**self._ids(), error=error)
        else:
            yield events.TurnEnded(**self._ids(), status=changed.turn_status if changed else "stopped")
        self._workflow_id = self._answer_id = self._answer = None

    def _follow_live(self, workflow_id: UUID, message_id: int, saved: Checkpoint) -> None:
        if self._live is None or self._live.message_id != message_id:
            self._live = self._feed.live_answer(workflow_id, message_id)
        if self._live:
            writer = self._hub.bus.writers.get(str(workflow_id))
            self._live.repair(writer.checkpoint if writer else saved)
            self._hub.answer_changed(self._feed)

    def _current(self, message: ChatMessage) -> ChatMessage:
        """For a streaming answer, take the live copy's parts, which are ahead of the database's."""
        if self._live and message.status == "streaming":
            return message.model_copy(update={"parts": self._live.snapshot(), "activity": self._live.activity or None})
        return message

    def _message_set(self, message: ChatMessage) -> Event:
        self._drop_echo(message.id)
        return events.MessageSet(**self._ids(), message=self._current(message))

    def _ids(self) -> dict[str, Any]:
        return {"conversation_id": self.conversation_id, "workflow_id": self._workflow_id}
