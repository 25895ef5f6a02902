"""Writes markdown-it's block tokens as HTML.

Nothing here needs a sanitiser: the tag names are the parser's own, and all text is already sanitised or escaped.
"""

from dataclasses import dataclass, replace
from typing import Any

from markdown_it.token import Token

from . import code
from .inline import render_inline
from .markup import escape
from .steps import Pausable
from .window import Window

MAX_REFERENCE_CHARACTERS = 1_000_000

# A list is "loose" if a blank line separates any two of its items, and then the text of every item is wrapped in <p>.
# A later item can make the list loose, so these marks stand for <p> and </p> at first. Normalised text has no NUL.
_OPEN, _CLOSE = "\0(", "\0)"
_FIXED = {
    "definition": "",
    "hr": "<hr>\n",
    "table_close": "</tbody>\n</table>\n",
    "tbody_close": "",
    "tbody_open": "",
    "thead_close": "</thead>\n<tbody>\n",
}


class References(dict[str, Any]):
    """A text's link definitions (`[label]: url`), in the form that markdown-it looks them up.

    Each `[a]` copies a URL of any length into the HTML, so lookups fail once they have returned too much in total.
    """

    used = 0

    def get(self, label: str, default: Any = None) -> Any:
        if found := super().get(label):
            self.used += len(found["href"]) + len(found["title"])
        return found if found and self.used <= MAX_REFERENCE_CHARACTERS else default

    def collect(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type == "definition":
                self.setdefault(token.meta["id"], {"href": token.meta["url"], "title": token.meta["title"]})


@dataclass(frozen=True, slots=True)
class Block:
    """A top-level block, such as a paragraph or a whole list, with the HTML of the source that has been read so far."""

    opener: Token  # its first token
    source: str = ""
    body: str = ""  # its HTML without the closing tag
    loose_body: str = ""  # for a list: the same with each item's text in <p>
    loose: bool = False
    code: str = ""  # for a fence: its text, kept for highlighting
    closed: bool = False  # for a fence: whether its closing line has been read

    def extend(self, tokens: list[Token], source: str, window: Window, references: References) -> Pausable["Block"]:
        """Return a copy with more of the block added: further items, rows, lines of code or sentences."""
        source = self.source + source
        if self.opener.type == "fence":
            (fence,) = tokens
            body, text = self.body + escape(fence.content), self.code + fence.content
            return Block(self.opener, source, body, code=text, closed=fence.meta["closed"])
        is_list = self.opener.tag in ("ul", "ol")
        html = yield from _write(tokens, references, is_list)
        if not is_list:
            return Block(self.opener, source, self.body + html)
        return replace(
            self,
            source=source,
            body=self.body + html.replace(_OPEN, "").replace(_CLOSE, ""),
            loose_body=self.loose_body + html.replace(_OPEN, "<p>").replace(_CLOSE, "</p>\n"),
            loose=self.loose or _is_loose(tokens, window),
        )

    def html(self) -> Pausable[str]:
        if self.opener.type == "fence":
            if self.closed:
                return (yield from code.code_block(self.code, self.opener.info, closed=True))
            return code.opening(self.opener.info) + self.body + code.CLOSING
        if not self.opener.nesting:
            return self.body
        closing = _FIXED["table_close"] if self.opener.tag == "table" else f"</{self.opener.tag}>\n"
        return (self.loose_body if self.loose else self.body) + closing


def _is_loose(tokens: list[Token], window: Window) -> bool:
    """Tell whether a blank line separates two items of a top-level list, or two blocks directly inside one item."""
    for index, token in enumerate(tokens):
        starts_item_or_child = token.nesting >= 0 and 0 < token.level <= 2
        is_first_child = index > 0 and tokens[index - 1].nesting > 0
        if starts_item_or_child and not is_first_child and window.follows_blank(token):
            return True
    return False


def _write(tokens: list[Token], references: References, is_list: bool) -> Pausable[str]:
    """Return the HTML of the tokens. The top-level closing tag is left out, because the block may go on."""
    parts = []
    tag = ""
    for token in tokens:
        if token.type == "inline":
            html, steps = render_inline(token.content, references, cell=tag in ("td", "th"))
            parts.append(html)
            yield steps
            continue
        tag = token.tag
        if token.nesting < 0 and not token.level:
            continue
        if token.type in _FIXED:
            parts.append(_FIXED[token.type])
        elif tag == "code":
            parts.append(
                (yield from code.code_block(token.content, token.info, closed=token.meta.get("closed", False)))
            )
        elif tag == "p" and is_list and token.level == 2:
            parts.append(_OPEN if token.nesting > 0 else _CLOSE)
        elif token.hidden:
            continue
        elif token.nesting < 0:
            parts.append(f"</{tag}>\n")
        elif "style" in token.attrs:
            parts.append(f'<{tag} align="{str(token.attrs["style"]).removeprefix("text-align:")}">')
        elif "start" in token.attrs:
            parts.append(f'<{tag} start="{token.attrs["start"]}">')
        else:
            parts.append(f"<{tag}>")
    return "".join(parts)
