"""The HTML of a text part while it streams, as patches."""

import logging
from typing import Any

from ..conf import conf
from .document import WINDOW, Document
from .markup import normalise
from .steps import Work

logger = logging.getLogger(__name__)

INTERVAL = 0.25
REPARSED_PER_SECOND = 8192  # characters; a longer open block is rendered less often
STEPS_PER_PATCH = 2000


class LiveText:
    """Call `patch` while `pending`, also after a flush: one call does a bounded amount of work."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.upto = 0
        self.pending = False
        if conf().RENDERER == "python-markdown":
            from .python_markdown import convert

            self._document = Document(convert)
        else:
            self._document = Document()
        self._unread: list[str] = []
        self._read = 0  # UTF-16 units
        self._after_return = False
        self._settled = 0  # leading blocks that no patch will touch again
        self._work: Work[list[str]] | None = None
        self._due = float("-inf")
        self._flushed = False
        self._broken = False

    def feed(self, text: str) -> None:
        if text and not self._broken:
            self._unread.append(text)
            self.pending, self._flushed = True, False

    def patch(self, now: float, flush: bool = False) -> dict[str, Any] | None:
        if flush and not self._flushed and not self._broken:
            # The end of the text may close a fence, so even text that is rendered needs one more look.
            self._unread.append("")
            self.pending = self._flushed = True
        if not self.pending or (now < self._due and not self._flushed):
            return None
        try:
            patch = self._advance()
        except Exception:
            logger.exception("Live rendering failed; the rest of this text streams unformatted.")
            self.pending, self._broken = False, True
            return None
        if not self.pending:
            self._due = now + max(INTERVAL, len(self._document.tail) / REPARSED_PER_SECOND)
        return patch

    def _advance(self) -> dict[str, Any] | None:
        steps, shown = 0, None
        while self.pending and steps < STEPS_PER_PATCH:
            self._work = self._work or self._read_on()
            try:
                while steps < STEPS_PER_PATCH:
                    steps += next(self._work)
            except StopIteration as stop:
                shown = len(self._document.finished), stop.value, self._read
                self._work, self.pending = None, bool(self._unread)
        return self._show(*shown) if shown else None

    def _read_on(self) -> Work[list[str]]:
        unread = "".join(self._unread)
        size = max(WINDOW, len(self._document.tail))
        text, rest = unread[:size], unread[size:]
        self._unread = [rest] if rest else []
        # A CRLF may arrive in two halves.
        source = text[1:] if self._after_return and text.startswith("\n") else text
        self._after_return = text.endswith("\r") if text else self._after_return
        self._read += _units(text)
        return self._document.extend(normalise(source), final=self._flushed and not rest)

    def _show(self, finished: int, unfinished: list[str], upto: int) -> dict[str, Any] | None:
        start, old = self._settled, self.blocks[self._settled :]
        new = self._document.finished[start:finished] + unfinished
        if new == old and upto == self.upto:
            return None
        new = new or [""]
        same = 0
        while same < min(len(old), len(new) - 1) and old[same] == new[same]:
            same += 1
        keep = _common_prefix(old[same], new[same]) if same < len(old) else 0
        self.blocks[start:], self.upto = new, upto
        self._settled = max(start, finished - 1)
        return {
            "start": start + same,
            "keep": _units(new[same][:keep]),
            "blocks": [new[same][keep:], *new[same + 1 :]],
            "upto": upto,
        }


def _common_prefix(old: str, new: str) -> int:
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        if new.startswith(old[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def _units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
