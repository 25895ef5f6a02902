"""This process's copy of a streaming answer. It is rendered once, and its events are shared by all subscriptions."""

import time
from collections import deque
from itertools import islice
from typing import Any, cast
from uuid import UUID

from chat_scopes.rendering import LiveText
from chat_scopes.store.leases import Checkpoint
from chat_scopes.streaming.events import ActivityChanged, Event, PartSet, TextAdded
from chat_scopes.streaming.news import Batch
from chat_scopes.streaming.others_view import OthersView
from chat_scopes.values.joining import Joiner
from chat_scopes.values.shapes import JoinedStream, Part, RenderPatch, TextPart

RECENT_EVENTS = 64
MAX_EARLY_BATCHES = 200


class LivePart:
    """One text part of a streaming answer, with its HTML so far.

    `lead` is the text of an earlier answer that was cut off and that this part continues. The two are also rendered as
    one text, so that a code block or a list carries on across them.
    """

    def __init__(self, lead: str = "") -> None:
        self.text = ""
        self._html = LiveText()
        self._joiner = Joiner(lead) if lead else None
        self._joined = LivePart() if lead else None
        self._unsent_lead = lead

    @property
    def needs_rendering(self) -> bool:
        return self._html.pending or bool(self._joined and self._joined.needs_rendering)

    def add(self, text: str, now: float, finished: bool) -> tuple[RenderPatch | None, JoinedStream | None]:
        """Append text, which may be empty, and render what is due."""
        self.text += text
        self._html.feed(text)
        joined: JoinedStream | None = None
        if self._joined and self._joiner:
            content, self._unsent_lead = self._unsent_lead + self._joiner.feed(text), ""
            patch, _ = self._joined.add(content, now, finished)
            joined = {"content": content, "render": patch} if content or patch else None
        return cast(RenderPatch | None, self._html.patch(now, finished)), joined

    def snapshot(self) -> TextPart:
        joined: Any = {"joined": self._joined._fields()} if self._joined else {}
        return cast(TextPart, {"type": "text", **self._fields(), **joined})

    def _fields(self) -> dict[str, Any]:
        return {"text": self.text, "blocks": list(self._html.blocks), "upto": self._html.upto}


class LiveAnswer:
    def __init__(self, conversation_id: UUID, workflow_id: UUID, message_id: int) -> None:
        self.workflow_id, self.message_id = workflow_id, message_id
        self.seq = 0  # The last batch that was applied.
        self.activity = ""
        self.event_count = 0
        self.heard_at = 0.0
        self.for_others = OthersView()
        self.ids: dict[str, Any] = {
            "conversation_id": conversation_id,
            "workflow_id": workflow_id,
            "message_id": message_id,
        }
        self._parts: list[Any] = []  # For a text part, only its type: the rest is in `_texts`.
        self._texts: dict[int, LivePart] = {}
        self._finished_before = 0  # Text parts below this index will not grow any more.
        self._recent: deque[Event] = deque(maxlen=RECENT_EVENTS)
        self._early: dict[int, Batch] = {}

    @property
    def needs_rendering(self) -> bool:
        return any(text.needs_rendering for text in self._texts.values())

    def open_text(self, start: int) -> int:
        """The index of the first text part from `start` on that awaits HTML, else of the last text part, else -1."""
        unrendered = (index for index, text in self._texts.items() if index >= start and text.needs_rendering)
        return min(unrendered, default=max(self._texts, default=-1))

    def events_after(self, count: int) -> list[Event] | None:
        """Return the events after the first `count`, or None if they are no longer kept and a snapshot is needed."""
        skip = len(self._recent) - (self.event_count - count)
        return list(islice(self._recent, skip, None)) if skip >= 0 else None

    def snapshot(self) -> list[Part]:
        texts = self._texts
        return [texts[index].snapshot() if index in texts else part for index, part in enumerate(self._parts)]

    def add(self, batch: Batch) -> None:
        """Apply a batch. If an earlier batch is missing, hold this one until that batch or a checkpoint arrives."""
        self.heard_at = time.monotonic()
        if batch.seq > self.seq:
            self._early[batch.seq] = batch
            self._early.pop(batch.seq - MAX_EARLY_BATCHES, None)
            self._apply_next_batches()

    def repair(self, checkpoint: Checkpoint) -> None:
        """Catch up to a checkpoint, as if the missing batches had arrived."""
        if checkpoint.seq <= self.seq:
            return
        for index, part in enumerate(checkpoint.parts):
            held = self._texts.get(index)
            if held and part["text"].startswith(held.text):
                self._add_text(index, part["text"][len(held.text) :])
            elif part["type"] == "text" or [part] != self._parts[index : index + 1]:
                self._set_part(index, part)
        self._set_activity(checkpoint.activity)
        self.seq = checkpoint.seq
        self._early = {seq: batch for seq, batch in self._early.items() if seq > self.seq}
        self._apply_next_batches()

    def render(self) -> None:
        """Render the text that has arrived since the last HTML patch."""
        for index, text in self._texts.items():
            if text.needs_rendering:
                self._emit_text(index, "")

    def _apply_next_batches(self) -> None:
        while batch := self._early.pop(self.seq + 1, None):
            self.seq += 1
            for edit in batch.edits:
                if edit.part:
                    self._set_part(edit.index, edit.part)
                else:
                    self._add_text(edit.index, edit.text)
            self._set_activity(batch.activity)

    def _add_text(self, index: int, text: str) -> None:
        if text:
            if index == len(self._parts):
                self._start_text(index, "")
            self._emit_text(index, text)

    def _start_text(self, index: int, lead: str) -> None:
        self._parts[index : index + 1] = [{"type": "text"}]
        self._texts[index], self._finished_before = LivePart(lead), max(self._finished_before, index)

    def _set_text(self, index: int, part: Any) -> None:
        """Open a text part, or replace a text part after the backend has withdrawn some of its text."""
        if index in self._texts or not part["text"]:
            self._emit(PartSet(**self.ids, index=index, part={"type": "text", "text": ""}))
        self._start_text(index, part.get("lead", ""))
        self._add_text(index, part["text"])

    def _set_part(self, index: int, part: Any) -> None:
        if part["type"] == "text":
            self._set_text(index, part)
            return
        # A new tool call ends the text before it. A source does not, since it may come in mid-sentence.
        if index == len(self._parts) and part["type"] == "tool":
            self._finished_before = index
        self._parts[index : index + 1] = [part]
        self.for_others.note(index, part)
        self._emit(PartSet(**self.ids, index=index, part=part))

    def _set_activity(self, activity: str) -> None:
        if activity != self.activity:
            self.activity = activity
            self._emit(ActivityChanged(**self.ids, activity=activity or None))

    def _emit_text(self, index: int, text: str) -> None:
        patch, joined = self._texts[index].add(text, time.monotonic(), finished=index < self._finished_before)
        if text or patch or joined:
            self._emit(TextAdded(**self.ids, index=index, text=text, render=patch, joined=joined))

    def _emit(self, event: Event) -> None:
        self._recent.append(event)
        self.event_count += 1
