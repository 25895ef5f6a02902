"""The piece of a message that a search result shows, as plain text."""

from html.parser import HTMLParser

from chat_scopes.rendering import render
from chat_scopes.values.folding import find, fold
from chat_scopes.values.marks import outside_number

LENGTH = 160
# How much comes before the word. It is little, so that a narrow list still shows the word itself.
LEAD = 24
# Markdown is rendered in order to drop its marks. A page has 50 results, so a long answer is cut to the line first.
MAX_RENDERED = 4000


def snippet(text: str, words: list[str], *, is_markdown: bool) -> str:
    """The text around the first of these folded words that it holds."""
    folded = fold(text)
    word = next((word for word in words if word in folded), "")
    if len(text) > MAX_RENDERED:
        text = next((line for line in text.splitlines() if word in fold(line)), "")
    if is_markdown and len(text) <= MAX_RENDERED:
        shown = _PlainText(render(text)).text
        if word in fold(shown):  # If not, it is in a link's address or the like.
            text = shown
    return _around(" ".join(text.split()), word)


def _around(text: str, word: str) -> str:
    at = find(text, word) or 0
    if at > LEAD:
        # Start after a space if there is one. Chinese and Thai have none.
        start = text.find(" ", at - LEAD, at) + 1 or outside_number(text, at - LEAD)
        text = f"…{text[start:]}"
    length = LENGTH + len(word)
    return text if len(text) <= length else f"{text[: outside_number(text, length - 1)]}…"


class _PlainText(HTMLParser):
    """The text of rendered HTML, with what only its layout says: list numbers, formulas and what is struck out."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self._next_numbers: list[int | None] = []  # for each list that is open; None for one with bullets
        self._in_formula = False
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "math":
            self.handle_data(attributes.get("alttext") or "")
            self._in_formula = True
        elif tag in ("ol", "ul"):
            self._next_numbers.append(int(attributes.get("start") or 1) if tag == "ol" else None)
        elif tag == "li" and self._next_numbers and self._next_numbers[-1] is not None:
            number = int(attributes.get("value") or self._next_numbers[-1])
            self._next_numbers[-1] = number + 1
            self.text += f" {number}. "
        elif tag in ("li", "p", "pre"):
            self.text += " "
        elif tag == "s":
            self.text += "~~"

    def handle_endtag(self, tag: str) -> None:
        if tag == "math":
            self._in_formula = False
        elif tag in ("ol", "ul"):
            self._next_numbers.pop()
        elif tag == "s":
            self.text += "~~"

    def handle_data(self, data: str) -> None:
        if not self._in_formula:
            # Digits that only a tag kept apart, as in 1<code>2</code>, stay apart.
            self.text += f" {data}" if self.text[-1:].isdecimal() and data[:1].isdecimal() else data
