"""The answer being written. Its text is gathered and published in numbered batches."""

import asyncio
import time
from typing import Any

from chat_scopes.streaming import bus
from chat_scopes.values.shapes import Part
from chat_scopes.values.text import storable

TICK_SECONDS = 0.05


class Ticker:
    """One timer publishes for all of a loop's drafts."""

    def __init__(self) -> None:
        self._due: list[Draft] = []

    def add(self, draft: "Draft") -> None:
        if not self._due:
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._due.append(draft)

    def _tick(self) -> None:
        due, self._due = self._due, []
        if batches := [batch for draft in due if (batch := draft.take())]:
            bus.publish(batches)


class Draft:
    def __init__(self, conversation: str, workflow: str, message_id: int, ticker: Ticker) -> None:
        self.parts: list[Any] = []
        self.checkpoint = bus.Checkpoint(0, [])
        self.heard_at = time.monotonic()
        self._ids = (conversation, workflow, message_id)
        self._ticker = ticker
        self._pieces: list[str] = []
        self._edits: list[bus.Edit] = []
        self._open: int | None = None
        self._closed = False

    def write(self, text: str) -> None:
        if not text or self._closed:
            return
        self._pieces.append(text)
        if self._open is None:
            self.publish()
        elif len(self._pieces) == 1:
            self._ticker.add(self)

    def end_text(self) -> None:
        """What is written next starts a new part."""
        self.publish()
        self._open = None

    def put(self, part: Part, index: int | None = None) -> int:
        """Replace the part at this index, or append one."""
        self._gather()
        index = len(self.parts) if index is None else index
        if not self._closed:
            self.parts[index : index + 1] = [part]
            self._edits.append((index, part))
            self.publish()
        return index

    def publish(self) -> None:
        if batch := self.take():
            bus.publish([batch])

    def take(self) -> bus.Batch | None:
        self._gather()
        if not self._edits:
            return None
        edits, self._edits = self._edits, []
        self.heard_at = time.monotonic()
        # Other threads read the checkpoint, so parts are replaced and never changed in place.
        self.checkpoint = bus.checkpoints[self._ids[2]] = bus.Checkpoint(self.checkpoint.seq + 1, list(self.parts))
        return bus.Batch(*self._ids, self.checkpoint.seq, edits)

    def close(self) -> None:
        """Nothing that arrives later is shown or stored."""
        self.publish()
        self._closed = True

    def _gather(self) -> None:
        if not self._pieces:
            return
        text, self._pieces = storable("".join(self._pieces)), []
        if self._open is None:
            self._open = len(self.parts)
            self.parts.append({"type": "text", "text": ""})
        self.parts[self._open] = {"type": "text", "text": self.parts[self._open]["text"] + text}
        self._edits.append((self._open, text))
