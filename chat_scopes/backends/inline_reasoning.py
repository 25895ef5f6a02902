"""Keeps out of an answer the reasoning that local models write in their text, between `<think>` and `</think>`.

Many chat templates put the opening tag in the prompt. Then only the closing tag shows that the text so far was
reasoning, and it has to be taken back.
"""

import re
from enum import Enum, auto

from chat_scopes.backends.events import Activity, Event, TextWithdrawn

OPEN, CLOSE = "<think>", "</think>"
# What comes before a real closing tag: the end of a line or a sentence, or a word with no space after it.
_END_OF_THOUGHT = re.compile(r"(?:\A|[\n.!?。！？][ \t]*|[^\W_])\Z")


class Place(Enum):
    START = auto()  # Only white space has come.
    INSIDE = auto()
    UNTAGGED = auto()  # Text has come, which a closing tag may yet show to be reasoning.
    AFTER = auto()  # Just past the closing tag.
    ANSWER = auto()


class ReasoningFilter:
    """Takes the pieces of one text, and gives the events to emit for them."""

    def __init__(self) -> None:
        self._place = Place.START
        self._held = ""
        self._shown: list[str] = []

    def feed(self, text: str) -> list[Event]:
        if self._place is Place.ANSWER:
            return [text]
        if self._place is Place.UNTAGGED and not self._held and "<" not in text:
            self._shown.append(text)
            return [text]
        self._held += text
        return self._advance(at_end=False)

    def flush(self) -> list[Event]:
        """The text has ended. Text that is only white space is dropped."""
        return self._advance(at_end=True)

    def _advance(self, *, at_end: bool) -> list[Event]:
        events: list[Event] = []
        if self._place is Place.START:
            start = self._held.lstrip()
            if start.startswith(OPEN):
                self._place = Place.INSIDE
            elif start and (at_end or not OPEN.startswith(start)):
                self._place = Place.UNTAGGED
        if self._place is Place.UNTAGGED:
            events += self._watch_for_closing_tag(at_end)
        if self._place is Place.INSIDE:
            _reasoning, tag, rest = self._held.partition(CLOSE)
            self._place, self._held = (Place.AFTER, rest) if tag else (Place.INSIDE, self._held[-len(CLOSE) :])
            events.append(Activity("thinking"))
        if self._place is Place.AFTER and (answer := self._held.lstrip()):
            self._place, self._held = Place.ANSWER, ""
            events.append(answer)
        return events

    def _watch_for_closing_tag(self, at_end: bool) -> list[Event]:
        before, tag, after = self._held.partition(CLOSE)
        if tag and (after or at_end):
            if _is_mention("".join(self._shown) + before, after):
                text, self._held, self._place = self._held, "", Place.ANSWER
                return [text]
            self._held, self._place = after, Place.AFTER
            return [TextWithdrawn(sum(map(len, self._shown)))] if any(self._shown) else []
        start = self._held.rfind("<")
        hold = start >= 0 and not at_end and CLOSE.startswith(self._held[start:])
        text, self._held = (self._held[:start], self._held[start:]) if hold else (self._held, "")
        self._shown.append(text)
        return [text] if text else []


def without_reasoning(text: str) -> str:
    if CLOSE not in text and OPEN not in text:
        return text
    reasoning = ReasoningFilter()
    kept = ""
    for event in reasoning.feed(text) + reasoning.flush():
        if isinstance(event, TextWithdrawn):
            kept = ""
        elif isinstance(event, str):
            kept += event
    return kept


def _is_mention(before: str, after: str) -> bool:
    """Whether an answer speaks of the tag: in code, after its opening tag, or as a word of a sentence."""
    ends_thought = _END_OF_THOUGHT.search(before[-100:]) and not (before.endswith(" ") and after.startswith(" "))
    return not ends_thought or OPEN in before or before.count("`") % 2 == 1
