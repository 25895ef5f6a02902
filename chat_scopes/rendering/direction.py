"""Decides whether a block reads from right to left.

A browser's `dir="auto"` looks only at the first letter, which is wrong for an Arabic sentence about "Django" and for
an English one about an Arabic word. Here the majority of the words decides.
"""

import re

from .formulas import mask_code_and_formulas
from .links import CJK_LETTERS

SAMPLE = 2000  # only the start of a block counts, so a long one does not turn around while it streams

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"  # Hebrew, Arabic, Syriac, Thaana, N'Ko and their neighbours
_HAS_RIGHT_TO_LEFT = re.compile(f"[{_RIGHT_TO_LEFT}]")
_NOT_WORDS = re.compile(r"https?://\S+|www\.\S+|\]\([^()\s]*|\[[xX]\]|\[\^[\w-]+")
_WORD = re.compile(rf"([{_RIGHT_TO_LEFT}][{_RIGHT_TO_LEFT}\u200c]*)|[{CJK_LETTERS}]{{1,2}}|[A-Za-z\xc0-\u058f][\w'.-]*")


def direction(markdown: str) -> str:
    """Return "rtl" or "ltr", or "" for text without a right-to-left letter. Code, formulas and URLs do not count."""
    if markdown.isascii() or not _HAS_RIGHT_TO_LEFT.search(sample := markdown[:SAMPLE]):
        return ""
    words = _WORD.finditer(_NOT_WORDS.sub(" ", mask_code_and_formulas(sample)))
    # A capitalised word counts for less, since right-to-left text keeps the names of products in Latin letters.
    votes = [2 if word[1] else -1 if word[0][0].isupper() else -2 for word in words]
    return "rtl" if votes and (sum(votes) or votes[0]) > 0 else "ltr"
