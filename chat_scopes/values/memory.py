"""What the model is told of a conversation: the latest summary, and the exchanges since."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chat_scopes.values.context import HistoryEntry
from chat_scopes.values.shapes import Part, text_of
from chat_scopes.values.text import tokens_in

SUMMARY_LEAD = "Summary of our conversation so far:"
CONTINUE = (
    "Your last answer was cut off by a restart. Carry on from where it ends, without repeating it. "
    "A tool call that was interrupted may or may not have taken effect."
)


@dataclass(frozen=True, kw_only=True)
class State:
    """A backend's own record of one turn, such as the model's messages. It never leaves the server.

    Only the backend that knows `format` can read `data`, which is any JSON value.
    """

    format: str
    data: Any
    tokens: int = 0
    # How many of the answer's parts existed when this was recorded. A stopped answer may have more.
    parts: int = 0

    def dumps(self) -> str:
        return json.dumps({"format": self.format, "parts": self.parts, "tokens": self.tokens, "messages": self.data})

    @classmethod
    def loads(cls, stored: str) -> "State | None":
        """Return None if there is no record, or it cannot be read."""
        try:
            found = json.loads(stored)
            return cls(format=found["format"], data=found["messages"], tokens=found["tokens"], parts=found["parts"])
        except (KeyError, TypeError, ValueError):
            return None


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One answer and its prompt. The prompt is empty if the answer follows an approval or continues another."""

    prompt: str
    parts: list[Part]
    answer_id: int
    trigger: str
    turn_status: str
    stored_state: str
    message_count: int

    @cached_property
    def state(self) -> State | None:
        return State.loads(self.stored_state)

    @cached_property
    def tokens(self) -> int:
        visible = tokens_in(self.prompt) + tokens_in(text_of(self.parts))
        return max(self.state.tokens if self.state else 0, visible)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """The current branch up to a new answer. `prompt` is the user's text that this answer is for."""

    summary: str
    exchanges: list[Exchange]
    prompt: str
    # The zone of the branch's last prompt, or empty.
    time_zone: str = ""

    def entries(self) -> tuple[HistoryEntry, ...]:
        entries = [HistoryEntry(role="user", text=f"{SUMMARY_LEAD}\n\n{self.summary}")] if self.summary else []
        for exchange in self.exchanges:
            entries.append(HistoryEntry(role="user", text=exchange.prompt))
            entries.append(HistoryEntry(role="assistant", text=text_of(exchange.parts)))
        return tuple(entry for entry in entries if entry.text.strip())
