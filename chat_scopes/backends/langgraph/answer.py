"""Writes the answer's text, one passage after the other, and takes a passage back if the graph rejects it."""

from dataclasses import dataclass, field

from langchain_core.messages import AIMessage

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit
from chat_scopes.values.context import CutReason


@dataclass(eq=False, kw_only=True)
class Passage:
    """The text of one model reply, or of one message that a node added."""

    task: str | None = None  # The task that asked the model.
    is_held: bool = False  # Hidden until the graph's checking middleware has accepted it.
    has_ended: bool = False
    message: AIMessage | None = None  # None until it is whole, and if its request failed.
    cut_short: CutReason | None = None
    unwritten: list[events.Event] = field(default_factory=list)
    written: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """As the graph has it, with any reasoning."""
        return self.message.text.strip() if self.message is not None else ""


class GraphAnswer:
    def __init__(self, emit: Emit) -> None:
        self.passages: list[Passage] = []  # In the order in which they are shown. Held ones are not among them.
        self._emit = emit
        # How many passages are finished. Parallel nodes stream at once, but only the next passage in order may write.
        self._ended_count = 0
        self._has_empty_part = False

    @property
    def has_text(self) -> bool:
        return any(passage.written for passage in self.passages)

    @property
    def cut_short(self) -> Passage | None:
        """The model's last reply, if it was cut short."""
        last = next((each for each in reversed(self.passages) if each.task is not None or each.cut_short), None)
        return last if last and last.cut_short else None

    @property
    def has_open_part(self) -> bool:
        """Whether the last part is a text that no whole message accounts for, or one that the next text will fill."""
        last = next((passage for passage in reversed(self.passages) if passage.written), None)
        return self._has_empty_part or (last is not None and last.message is None)

    async def add(self, passage: Passage) -> None:
        passage.is_held = False
        self.passages.append(passage)
        await self.write()

    async def write(self) -> bool:
        """Emit what is due. Returns whether there was anything."""
        due: list[events.Event] = []
        for passage in self.passages[self._ended_count :]:
            for event in passage.unwritten:
                if isinstance(event, str) and event:
                    passage.written.append(event)
                    self._has_empty_part = False
                elif isinstance(event, events.TextWithdrawn):  # Text that was already shown turned out to be reasoning.
                    passage.written = []
            due, passage.unwritten = [*due, *passage.unwritten], []
            if not passage.has_ended:
                break
            due += [events.TextEnded()] if passage.written else []
            self._ended_count += 1
        if due:
            await self._emit(*due)
        return bool(due)

    def remove(self, passage: Passage) -> events.TextWithdrawn | None:
        """Returns the event to emit before the next `write`, which restores the passages that came after this one."""
        if passage not in self.passages:
            return None
        place = self.passages.index(passage)
        removed = self.passages[place:] if passage.written else []
        characters = sum(len(piece) for each in removed for piece in each.written)
        for each in removed:
            each.unwritten, each.written = ["".join(each.written), *each.unwritten], []
        del self.passages[place]
        self._ended_count = (
            min(self._ended_count, place) if removed else self._ended_count - (place < self._ended_count)
        )
        self._has_empty_part |= bool(removed)
        return events.TextWithdrawn(characters) if removed else None
