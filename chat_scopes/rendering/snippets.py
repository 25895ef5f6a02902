"""The piece of a message that a search result shows, as plain text."""

import re
from html.parser import HTMLParser

from chat_scopes.rendering import render
from chat_scopes.values.folding import find, fold
from chat_scopes.values.literal_marks import outside_number

LENGTH = 160
# How much comes before the word. It is little, so that a narrow list still shows the word itself.
LEAD = 24
# Markdown is rendered in order to drop its marks. A page has 50 results, so a long answer is cut to a passage first.
MAX_RENDERED = 4000
# The lines that give a block's later ones their meaning: a table's head, or the fence that opens code.
BLOCK_HEAD = re.compile(r".*\n[ |:-]*\|[ |:-]*\n|\s*(?:```|~~~).*\n")
# The target of a link, or the text of a footnote, that is written apart from its use.
DEFINITION = re.compile(r"^\[[^\[\]\n]+\]: .*", re.MULTILINE)


def snippet(text: str, words: list[str], *, is_markdown: bool) -> str:
    """The text around the first of these folded words that it holds."""
    folded = fold(text)
    word = next((word for word in words if word in folded), "")
    if is_markdown:
        text = _PlainText(render(_passage(text, word)), word).text
    return _around(" ".join(_near(text, word).split()), word)


def _passage(markdown: str, word: str) -> str:
    """A piece that holds the word, is quick to render, and renders as it does within the whole."""
    if len(markdown) <= MAX_RENDERED:
        return markdown
    passage = next((block for block in markdown.split("\n\n") if word in fold(block)), "")
    if len(passage) > MAX_RENDERED:
        head = BLOCK_HEAD.match(passage)
        line = next((line for line in passage.splitlines() if word in fold(line)), "")
        passage = (head[0] if head and line not in head[0] else "") + _near(line, word)
    return "\n\n".join([passage, *DEFINITION.findall(markdown)])[: 2 * MAX_RENDERED]


def _near(text: str, word: str) -> str:
    """At most `MAX_RENDERED` characters around the word."""
    start = max(0, (find(text, word) or 0) - MAX_RENDERED // 2) if len(text) > MAX_RENDERED else 0
    return text[start : start + MAX_RENDERED]


def _around(text: str, word: str) -> str:
    at = find(text, word) or 0
    if at > LEAD:
        # Start after a space if there is one. Chinese and Thai have none.
        start = text.find(" ", at - LEAD, at) + 1 or outside_number(text, at - LEAD)
        text = f"…{text[start:]}"
    length = LENGTH + len(word)
    return text if len(text) <= length else f"{text[: outside_number(text, length - 1)]}…"


class _PlainText(HTMLParser):
    """The text of rendered HTML, with what only its layout says: list numbers, formulas and what is struck out.

    A link's address follows its text if the word that was found is only in the address.
    """

    def __init__(self, html: str, word: str) -> None:
        super().__init__()
        self.text, self._word, self._address = "", word, ""
        self._next_numbers: list[int | None] = []  # for each list that is open; None for one with bullets
        self._in_formula = False
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "math":
            self.handle_data(attributes.get("alttext") or "")
            self._in_formula = True
        elif tag == "a":
            self._address = attributes.get("href") or ""
        elif tag in ("ol", "ul"):
            self._next_numbers.append(int(attributes.get("start") or 1) if tag == "ol" else None)
        elif tag == "li" and self._next_numbers and self._next_numbers[-1] is not None:
            number = int(attributes.get("value") or self._next_numbers[-1])
            self._next_numbers[-1] = number + 1
            self.text += f" {number}. "
        elif tag == "sup" and "class" not in attributes:
            self.text += "^"
        elif tag in ("li", "p", "pre"):
            self.text += " "
        elif tag == "s":
            self.text += "~~"

    def handle_endtag(self, tag: str) -> None:
        if tag == "math":
            self._in_formula = False
        elif tag == "a" and self._word in fold(self._address) and self._word not in fold(self.text):
            self.text += f" ({self._address})"
        elif tag in ("ol", "ul"):
            self._next_numbers.pop()
        elif tag == "s":
            self.text += "~~"

    def handle_data(self, data: str) -> None:
        if not self._in_formula:
            # Digits that only a tag kept apart, as in 1<code>2</code>, stay apart.
            self.text += f" {data}" if self.text[-1:].isdecimal() and data[:1].isdecimal() else data
