"""Joins a text that was cut off to the text that continues it, so that the two read as one.

A model is asked to begin by repeating its last words, since nothing else tells whether the cut fell inside a word or
between two. Those words are dropped here, and so is a code fence that the model opens a second time.
"""

import re
from typing import Any

# A shorter match could be chance, and a longer one is not looked for unless the model starts over.
SHORTEST_REPEAT = 8
LONGEST_REPEAT = 1000

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})(.*)$", re.MULTILINE)
_OPENING_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[ \t]*[^\s`~][^\n`]*\n")
_START_OF_FENCE = re.compile(r"\s*(?:[`~]{0,2}|[`~]{3,}[^\n]*)")


def open_fence(text: str) -> str:
    """Return the fence of the code block in which the text ends, or an empty string."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = "" if "`" in rest else fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return opened


class Joiner:
    """Gives what a streaming text adds to `lead`. It holds the text back for as long as it may be a repeat."""

    def __init__(self, lead: str) -> None:
        self._lead, self._tail, self._in_code = lead, lead[-LONGEST_REPEAT:], bool(open_fence(lead))
        self._held: str | None = ""

    def feed(self, text: str) -> str:
        if self._held is None:
            return text
        self._held += text
        if self._lead.startswith(self._held) or (self._in_code and _START_OF_FENCE.fullmatch(self._held)):
            return ""
        return "" if _unprefixed(self._without_fence(self._held)) in self._tail else self.flush()

    def flush(self) -> str:
        held, self._held = self._held or "", None
        if held.startswith(self._lead):
            return held[len(self._lead) :]
        text = self._without_fence(held)
        words = _unprefixed(text)
        if len(words) >= SHORTEST_REPEAT and (words in self._tail or self._lead.startswith(held)):
            return ""  # It ended before it got past what it repeats.
        for size in range(min(len(words), len(self._tail)), SHORTEST_REPEAT - 1, -1):
            if self._tail.endswith(words[:size]):
                return words[size:]
        return text

    def _without_fence(self, text: str) -> str:
        reopened = self._in_code and _OPENING_FENCE.match(text)
        return text[reopened.end() :] if reopened else text


def join(lead: str, text: str) -> str:
    joiner = Joiner(lead)
    return lead + joiner.feed(text) + joiner.flush()


def with_joined(part: Any) -> Any:
    """A continuation's first text part is stored with the text before it as `lead`. Readers get the two `joined`."""
    return {**part, "joined": {"text": join(part["lead"], part["text"])}} if part.get("lead") else part


def merged(earlier: list[Any], later: list[Any]) -> list[Any]:
    """The parts of an answer and of its continuation, as those of one answer."""
    parts = list(earlier)
    for part in map(with_joined, later):
        texts = [index for index, found in enumerate(parts) if found["type"] == "text"]
        if "joined" in part:
            place = slice(texts[-1], texts[-1] + 1) if texts else slice(len(parts), None)
            parts[place] = [{"type": "text", "text": part["joined"]["text"]}]
        else:
            parts.append(part)
    return parts


def _unprefixed(text: str) -> str:
    """Models like to put an ellipsis before the words that they repeat."""
    return text.lstrip().lstrip(".…").lstrip()
