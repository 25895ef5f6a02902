"""The piece of a message that a search result shows, as plain text."""

import html
import re

from django.utils.text import Truncator

from chat_scopes.rendering import render
from chat_scopes.values.folding import find, fold

LENGTH = 160
# How much comes before the word. It is little, so that a narrow list still shows the word itself.
LEAD = 24
# Markdown is rendered in order to drop its marks. A page has 50 results, so a long answer is cut to the line first.
MAX_RENDERED = 4000
# In rendered HTML, "<" and ">" are escaped everywhere but around tags.
TAG = re.compile("<[^>]*>")


def snippet(text: str, words: list[str], *, is_markdown: bool) -> str:
    """The text around the first of these folded words that it holds."""
    folded = fold(text)
    word = next((word for word in words if word in folded), "")
    if len(text) > MAX_RENDERED:
        text = next((line for line in text.splitlines() if word in fold(line)), "")
    if is_markdown and len(text) <= MAX_RENDERED:
        shown = html.unescape(TAG.sub("", render(text)))
        if word in fold(shown):  # If not, it is in a link's address or the like.
            text = shown
    return _around(" ".join(text.split()), word)


def _around(text: str, word: str) -> str:
    at = find(text, word) or 0
    if at > LEAD:
        # Start after a space if there is one. Chinese and Thai have none.
        start = text.find(" ", at - LEAD, at) + 1 or at - LEAD
        text = f"…{text[start:]}"
    return Truncator(text).chars(LENGTH + len(word), "…")
