"""This process's copy of a streaming answer, and its recent frames, encoded once for all sockets."""

import time
from collections import deque
from itertools import islice
from typing import Any
from uuid import UUID

from chat_scopes.rendering import LiveText
from chat_scopes.streaming import bus
from chat_scopes.streaming.bus import Batch, Checkpoint, Edit
from chat_scopes.transports import frames
from chat_scopes.values.shapes import Part

RECENT_FRAMES = 64
BATCHES_AHEAD = 200


class Mirror:
    def __init__(self, conversation_id: UUID, workflow_id: UUID, message_id: int) -> None:
        self.message_id = message_id
        self.seq = 0
        self.count = 0
        self.rendered_at = 0.0
        self.heard_at = 0.0
        self._ids: dict[str, Any] = {
            "conversation_id": conversation_id,
            "workflow_id": workflow_id,
            "message_id": message_id,
        }
        self._parts: list[Any] = []
        self._texts: dict[int, LiveText] = {}
        self._last_written = -1
        self._recent: deque[str] = deque(maxlen=RECENT_FRAMES)
        self._ahead: dict[int, list[Edit]] = {}

    @property
    def unrendered(self) -> bool:
        return any(text.pending for text in self._texts.values())

    def frames_after(self, count: int) -> list[str] | None:
        """None for a reader who is so far behind that they need a snapshot."""
        skip = len(self._recent) - (self.count - count)
        return list(islice(self._recent, skip, None)) if skip >= 0 else None

    def snapshot(self) -> list[Part]:
        parts = list(self._parts)
        for index, text in self._texts.items():
            parts[index] = {**parts[index], "blocks": list(text.blocks), "upto": text.upto}
        return parts

    def ask(self) -> None:
        """Have the answer's process, if it is another, send the text so far and the batches that follow."""
        bus.ask_for(str(self._ids["conversation_id"]), str(self._ids["workflow_id"]), self.message_id)

    def add(self, batch: Batch) -> None:
        """A batch that follows a gap is held until a checkpoint fills the gap."""
        self.heard_at = time.monotonic()
        if batch.seq > self.seq:
            self._ahead[batch.seq] = batch.edits
            self._ahead.pop(batch.seq - BATCHES_AHEAD, None)
            self._drain()

    def repair(self, checkpoint: Checkpoint) -> None:
        if checkpoint.seq <= self.seq:
            return
        for index, part in enumerate(checkpoint.parts):
            held = self._parts[index] if index < len(self._parts) else None
            if part != held:
                self._apply(index, part["text"][len(held["text"]) if held else 0 :] if part["type"] == "text" else part)
        self.seq = checkpoint.seq
        self._ahead = {seq: edits for seq, edits in self._ahead.items() if seq > self.seq}
        self._drain()

    def render(self) -> None:
        """Catch up on text whose HTML was put off, now that no more text has come."""
        for index, text in self._texts.items():
            if text.pending:
                self._stream(index, "")

    def _drain(self) -> None:
        while (edits := self._ahead.pop(self.seq + 1, None)) is not None:
            self.seq += 1
            for index, change in edits:
                self._apply(index, change)

    def _apply(self, index: int, change: str | Part) -> None:
        if index == len(self._parts):
            self._parts.append({"type": "text", "text": ""})
            if isinstance(change, str) or change["type"] == "tool":
                self._last_written = index
        if isinstance(change, str):
            self._parts[index] = {"type": "text", "text": self._parts[index]["text"] + change}
            if index not in self._texts:
                self._texts[index] = LiveText()
            self._texts[index].feed(change)
            self._stream(index, change)
        else:
            self._parts[index] = change
            self._emit(frames.Progress(**self._ids, part=index, data=change))

    def _stream(self, index: int, content: str) -> None:
        self.rendered_at = time.monotonic()
        patch = self._texts[index].patch(self.rendered_at, flush=index < self._last_written)
        if content or patch:
            self._emit(frames.Stream(**self._ids, part=index, content=content, render=patch))

    def _emit(self, frame: frames.Frame) -> None:
        self._recent.append(frame.encode())
        self.count += 1
