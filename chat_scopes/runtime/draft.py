"""The answer as it is being written. Its changes are gathered, and published in numbered batches."""

import asyncio
import time
from typing import Any

from chat_scopes.store.leases import Checkpoint
from chat_scopes.store.turns import LiveTurn
from chat_scopes.streaming.bus import Bus
from chat_scopes.streaming.news import Batch, PartEdit
from chat_scopes.values.text import storable

TICK_SECONDS = 0.05
BUSY_TICK_SECONDS = 0.1
BUSY_DRAFTS = 20


class Ticker:
    """Publishes the new text of all drafts together, with one timer.

    A batch costs about the same however much text it has. So while many answers stream, each gets fewer, larger ones.
    """

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self._due: list[Draft] = []
        self._busy = False

    def publish_soon(self, draft: "Draft") -> None:
        if not self._due:
            asyncio.get_running_loop().call_later(BUSY_TICK_SECONDS if self._busy else TICK_SECONDS, self._tick)
        self._due.append(draft)

    def _tick(self) -> None:
        due, self._due = self._due, []
        self._busy = len(due) >= BUSY_DRAFTS
        if batches := [batch for draft in due if (batch := draft.take_batch())]:
            self.bus.publish(batches)


class Draft:
    def __init__(self, live: LiveTurn, ticker: Ticker) -> None:
        self.parts: list[Any] = []
        self.checkpoint = Checkpoint(0, [])
        self.heard_at = time.monotonic()  # The agent's last sign of life.
        self._ids: dict[str, Any] = {
            "conversation": str(live.turn.conversation.uuid),
            "workflow": str(live.turn.uuid),
            "message_id": live.answer.pk,
        }
        # For a continuation: the text that was cut off, which this answer's first text goes on from.
        self.lead = ""
        self._activity = ""
        self._ticker = ticker
        self._new_text: list[str] = []
        self._edits: list[PartEdit] = []
        self._text_index: int | None = None  # The text part that is being written.
        self._closed = False

    def write(self, text: str) -> None:
        """A part's first text is published at once, and the rest at the next tick."""
        if not text or self._closed:
            return
        self._new_text.append(text)
        if self._text_index is None or self._activity:
            self._activity = ""
            self.publish()
        elif len(self._new_text) == 1:
            self._ticker.publish_soon(self)

    def withdraw(self, characters: int) -> None:
        """Take back the end of the answer's text. A part that this empties stays, since readers know parts by index."""
        self._gather_text()
        for index, part in reversed(list(enumerate(self.parts))):
            if characters > 0 and part["type"] == "text" and part["text"]:
                self.put({**part, "text": part["text"][:-characters]}, index)
                characters -= len(part["text"])
        if self.parts and self.parts[-1].get("text") == "":
            self._text_index = len(self.parts) - 1

    def set_activity(self, activity: str) -> None:
        if activity != self._activity and not self._closed:
            self._activity = activity
            self.publish()

    def end_text(self) -> None:
        """What is written next starts a new part."""
        self.publish()
        self._text_index = None

    def put(self, part: Any, index: int | None = None) -> int:
        """Replace the part at this index, or append one. Returns its index."""
        self._gather_text()
        index = len(self.parts) if index is None else index
        if not self._closed:
            self.parts[index : index + 1] = [part]
            self._edits.append(PartEdit(index=index, part=dict(part)))
            self.publish()
        return index

    def publish(self) -> None:
        if batch := self.take_batch():
            self._ticker.bus.publish([batch])

    def take_batch(self) -> Batch | None:
        self._gather_text()
        if not self._edits and self._activity == self.checkpoint.activity:
            return None
        edits, self._edits = self._edits, []
        self.heard_at = time.monotonic()
        # Other threads read the checkpoint, so a part is always replaced, never changed in place.
        self.checkpoint = Checkpoint(self.checkpoint.seq + 1, list(self.parts), self._activity)
        return Batch(**self._ids, seq=self.checkpoint.seq, edits=edits, activity=self._activity)

    def close(self) -> None:
        """Nothing that arrives later is shown or stored."""
        self.publish()
        self._closed = True

    def _gather_text(self) -> None:
        if not self._new_text:
            return
        text, self._new_text = storable("".join(self._new_text)), []
        if self._text_index is None:
            part = {"type": "text", "text": text} | ({"lead": self.lead} if self.lead else {})
            self._text_index, self.lead = len(self.parts), ""
            self.parts.append(part)
            self._edits.append(PartEdit(index=self._text_index, part=part))
        else:
            part = self.parts[self._text_index]
            self.parts[self._text_index] = {**part, "text": part["text"] + text}
            self._edits.append(PartEdit(index=self._text_index, text=text))
