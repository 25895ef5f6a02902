"""Renders a text while it streams, and describes each change to its HTML as a patch for the browser."""

import logging
import re
from typing import Any

from ..conf import conf
from ..values.tracebacks import for_log
from .allowed_html import normalise
from .document import MAX_FORMATTED, WINDOW, Document
from .steps import Pausable

logger = logging.getLogger(__name__)

INTERVAL = 0.25  # seconds between patches
REPARSED_PER_SECOND = 8192  # characters; patches come less often while the unconsumed source is long
STEPS_PER_PATCH = 2000

# An ending that is markup or part of a number, depending on what comes next: "-" and "1." before "5", "3*" before "4",
# or "$8; R$" before " 10". It is not rendered until that is known, and the browser shows it as typed meanwhile.
_UNDECIDED = re.compile(r"(?:(?<=\n)[ >]*(?:[-+*>]|\d+[.)])|(?<=\d)[.,]?[*_~][*_~.,]*|(?<=[\dA-Z])\$ ?)\Z")
_LOOK_BACK = 24


class LiveText:
    """The HTML of one streaming text. `feed` it text, and keep calling `patch` for as long as `pending` is true.

    One call does a bounded amount of work, so that it can run on the event loop. A burst of text takes several.
    """

    def __init__(self) -> None:
        self.blocks: list[str] = []  # the HTML of each top-level block, with every patch so far applied
        self.upto = 0  # how much of the source `blocks` covers, in UTF-16 units, as JavaScript counts
        self.pending = False
        if conf().RENDERER == "python-markdown":
            from .python_markdown import convert

            self._document = Document(convert)
        else:
            self._document = Document()
        self._unread: list[str] = []
        self._undecided = ""  # the end of the text, while it matches _UNDECIDED
        self._recent = "\n"  # the characters just before that
        self._room = MAX_FORMATTED  # the browser shows the text beyond this, and so beyond `upto`, plain
        self._read = 0  # UTF-16 units given to the document
        self._after_return = False
        self._settled = 0  # leading blocks that no patch will touch again
        self._paused: Pausable[list[str]] | None = None  # rendering that an earlier call paused
        self._due = float("-inf")
        self._flushed = False
        self._broken = False

    def feed(self, text: str) -> None:
        text = text[: self._room]
        self._room -= len(text)
        if not text or self._broken:
            return
        start, text = len(self._recent), self._recent + self._undecided + text
        undecided = _UNDECIDED.search(text, max(0, len(text) - _LOOK_BACK))
        end = max(start, undecided.start()) if undecided else len(text)
        self._recent, self._undecided = text[max(0, end - _LOOK_BACK) : end], text[end:]
        self._unread.append(text[start:end])
        self.pending, self._flushed = True, False

    def patch(self, now: float, flush: bool = False) -> dict[str, Any] | None:
        """Return the next patch, or None if none is due or nothing changed. `flush` says that the text has ended.

        To apply a patch, replace the blocks from index `start` on with its `blocks`. The first of those is appended to
        the first `keep` UTF-16 units of the block that it replaces.
        """
        if flush and not self._flushed and not self._broken:
            # Render once more even without new text: a closing fence with no newline after it only counts at the end.
            self._unread.append(self._undecided)
            self._undecided = ""
            self.pending = self._flushed = True
        if not self.pending or (now < self._due and not self._flushed):
            return None
        try:
            patch = self._advance()
        except Exception as error:
            logger.error("Live rendering failed; the rest of this text streams unformatted.\n%s", for_log(error))
            self.pending, self._broken = False, True
            return None
        if not self.pending:
            self._due = now + max(INTERVAL, len(self._document.tail) / REPARSED_PER_SECOND)
        return patch

    def _advance(self) -> dict[str, Any] | None:
        """Render until all text is read or the steps for one patch are spent."""
        steps, shown = 0, None
        while self.pending and steps < STEPS_PER_PATCH:
            self._paused = self._paused or self._render_next_piece()
            try:
                while steps < STEPS_PER_PATCH:
                    steps += next(self._paused)
            except StopIteration as stop:
                shown = len(self._document.finished), stop.value, self._read
                self._paused, self.pending = None, bool(self._unread)
        return self._update(*shown) if shown else None

    def _render_next_piece(self) -> Pausable[list[str]]:
        """Start rendering the next piece of unread text."""
        unread = "".join(self._unread)
        size = max(WINDOW, len(self._document.tail))
        text, rest = unread[:size], unread[size:]
        self._unread = [rest] if rest else []
        # A CRLF may arrive in two halves.
        source = text[1:] if self._after_return and text.startswith("\n") else text
        self._after_return = text.endswith("\r") if text else self._after_return
        self._read += _utf16_length(text)
        return self._document.extend(normalise(source), final=self._flushed and not rest)

    def _update(self, finished: int, unfinished: list[str], upto: int) -> dict[str, Any] | None:
        """Update `blocks` to the first `finished` blocks and the `unfinished` ones, and return the difference."""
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
            "keep": _utf16_length(new[same][:keep]),
            "blocks": [new[same][keep:], *new[same + 1 :]],
            "upto": upto,
        }


def _common_prefix(old: str, new: str) -> int:
    """Return the length of the common prefix. A binary search compares in C, which matters for a 100 KB block."""
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        if new.startswith(old[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
