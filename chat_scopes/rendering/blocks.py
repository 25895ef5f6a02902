"""Writes markdown-it's block tokens as HTML.

Nothing here needs a sanitiser: tags and attributes are the parser's own, and all text is already sanitised or escaped.
"""

from dataclasses import dataclass, replace

from markdown_it.token import Token

from . import code
from .allowed_html import escape
from .direction import direction
from .inline import References, render_inline
from .markers import FOOTNOTE_DEFINITION, TASK, checkbox, footnote_label
from .steps import Pausable
from .window import Window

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


@dataclass(frozen=True, slots=True)
class Block:
    """A top-level block, such as a paragraph or a whole list, with the HTML of the source that has been read so far."""

    opener: Token  # its first token
    source: str = ""
    body: str = ""  # its HTML without the closing tag
    loose_body: str = ""  # for a list: the same with each item's text in <p>
    loose: bool = False
    next_number: int | None = None  # for a numbered list: the number that a browser would give one more item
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
        next_number = _keep_numbers(tokens, self.next_number)
        html = yield from _write(tokens, references, is_list)
        if not is_list:
            return Block(self.opener, source, self.body + html)
        return replace(
            self,
            source=source,
            body=self.body + html.replace(_OPEN, "").replace(_CLOSE, ""),
            loose_body=self.loose_body + html.replace(_OPEN, "<p>").replace(_CLOSE, "</p>\n"),
            loose=self.loose or _is_loose(tokens, window),
            next_number=next_number,
        )

    def html(self) -> Pausable[str]:
        if self.opener.type == "fence":
            if self.closed:
                return (yield from code.code_block(self.code, self.opener.info, closed=True))
            return code.opening(self.opener.info) + self.body + code.CLOSING
        if not self.opener.nesting:
            return self.body
        closing = _FIXED["table_close"] if self.opener.tag == "table" else f"</{self.opener.tag}>\n"
        body = self.loose_body if self.loose else self.body
        if reading := direction(self.source):
            body = body.replace(">", f' dir="{reading}">', 1)
        return body + closing


def _keep_numbers(tokens: list[Token], next_number: int | None) -> int | None:
    """Give a `value` to each item that a browser would number otherwise. Return the top-level list's next number."""
    expected = {1: next_number}  # by the level of the items
    for token in tokens:
        if token.type == "ordered_list_open":
            expected[token.level + 1] = int(token.attrs.get("start", 1))
        elif token.type == "list_item_open" and token.info:
            if (number := int(token.info)) != expected.get(token.level):
                token.attrs["value"] = number
            expected[token.level] = number + 1
    return expected[1]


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
    for index, token in enumerate(tokens):
        if token.type == "inline":
            html, steps = _write_text(token, tokens[max(0, index - 2) : index], references)
            parts.append(html)
            yield steps
            continue
        tag = token.tag
        if token.nesting < 0 and not token.level:
            continue
        if token.type in _FIXED:
            parts.append(_FIXED[token.type])
        elif token.type == "row":
            parts.append((yield from _write_row(token, references)))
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
        else:
            parts.append(_opening_tag(token, tokens[index + 1 : index + 3]))
    return "".join(parts)


def _opening_tag(token: Token, following: list[Token]) -> str:
    attributes = "".join(f' {name}="{value}"' for name, value in token.attrs.items()) if token.attrs else ""
    if token.level and token.tag in ("li", "p") and following:
        attributes += _own_direction(following[-1 if token.tag == "li" else 0].content)
    return f"<{token.tag}{attributes}>"


def _own_direction(text: str) -> str:
    """An item, a cell or a quoted paragraph in Arabic turns around on its own. One in English follows its block."""
    return ' dir="rtl"' if direction(text) == "rtl" else ""


def _write_row(row: Token, references: References) -> Pausable[str]:
    cells, parts = row.meta["cells"], []
    growing = max(index for index, text in enumerate(cells) if text) if "growing" in row.meta else None
    for index, (text, alignment) in enumerate(zip(cells, row.meta["alignments"], strict=True)):
        html, steps = render_inline(text, references, cell=True, growing=index == growing)
        align = f' align="{alignment}"' if alignment else ""
        parts.append(f"<{row.tag}{align}{_own_direction(text)}>{html}</{row.tag}>\n")
        yield steps
    return f"<tr>{''.join(parts)}</tr>\n"


def _write_text(token: Token, before: list[Token], references: References) -> tuple[str, int]:
    """Return the HTML of an inline token, and the steps spent. `before` is the two tokens that precede it."""
    text, opening, closing = token.content, "", ""
    parent = before[-1] if before else token  # the rest of a long paragraph has no token before it
    if "footnote" in parent.meta and (marker := FOOTNOTE_DEFINITION.match(text)):
        text, opening = text[marker.end() :], footnote_label(marker[1])
    elif parent.tag == "p" and before[0].type == "list_item_open" and (marker := TASK.match(text)):
        text, opening, closing = text[marker.end() :], f"<label>{checkbox(marker)}", "</label>"
    html, steps = render_inline(text, references, cell=False, growing="growing" in token.meta)
    return opening + html + closing, steps
