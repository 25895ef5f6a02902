"""Cleaning a conversation's title."""

import re

from chat_scopes.values.literal_marks import literal_marks, outside_number
from chat_scopes.values.text import storable

MAX_TITLE = 200


class ConversationTitle:
    PROMPT = (
        "Write a title of at most eight words for a conversation that starts with the message below. "
        "Use the message's language. Reply with the title alone, as plain text, and do not answer the message."
    )

    _QUOTES = ('""', "''", "“”", "‘’", "„“", "«»", "「」", "``")
    _EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,3}|~~)(?=\S)(.+?)(?<=\S)\1(?![\w*])")

    @classmethod
    def clean(cls, raw: str | None) -> str | None:
        lines = storable(raw or "").strip().splitlines()
        title, before = (lines[0][: 2 * MAX_TITLE] if lines else ""), None
        while title != before:
            before = title
            title = cls._without_emphasis(" ".join(re.sub(r"^#+\s", "", title).split()))
            if len(title) > 1 and cls._is_wrapped(title):
                title = title[1:-1]
        title = title[: outside_number(title, MAX_TITLE)].rstrip()
        return title if title.strip("*_~#\ufffd " + "".join(cls._QUOTES)) else None

    @classmethod
    def _without_emphasis(cls, title: str) -> str:
        """Marks that belong to a number or a calculation are hidden from the search, so that they stay."""
        masked = list(title)
        for start, end in literal_marks(title):
            masked[start:end] = "." * (end - start)
        for match in reversed(list(cls._EMPHASIS.finditer("".join(masked)))):
            title = title[: match.start()] + title[match.start(2) : match.end(2)] + title[match.end() :]
        return title

    @classmethod
    def _is_wrapped(cls, title: str) -> bool:
        ends, inside = title[0] + title[-1], title[1:-1]
        # In `"A" and "B"` the outer quotes are not a pair; the apostrophe in `'It's on'` is no quote.
        closes_early = re.search(rf"\S{re.escape(title[-1])}\s", inside)
        return ends in cls._QUOTES and not closes_early


def opening_words(prompt: str) -> str:
    """The title of a conversation that no model has named."""
    title = ConversationTitle.clean(prompt) or ""
    return title if len(title) <= 60 else f"{title[: outside_number(title, 59)].rstrip()}…"
