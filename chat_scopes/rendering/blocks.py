"""Block tokens as HTML. Tags are written from the parser's fixed names; text arrives sanitised or escaped."""

from dataclasses import dataclass, replace
from typing import Any

from markdown_it.token import Token

from . import code
from .inline import inline
from .markup import escape
from .window import Window
from .steps import Work

MAX_REFERENCE_CHARACTERS = 1_000_000

# Stand-ins for the <p> of a top-level item, which a later item can still call for. Source text holds no NUL.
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
    """Link definitions. They stop resolving at a limit, since three characters can repeat a long URL."""

    used = 0

    def get(self, label: str, default: Any = None) -> Any:
        if found := super().get(label):
            self.used += len(found["href"]) + len(found["title"])
        return found if found and self.used <= MAX_REFERENCE_CHARACTERS else default

    def learn(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type == "definition":
                self.setdefault(token.meta["id"], {"href": token.meta["url"], "title": token.meta["title"]})


@dataclass(frozen=True, slots=True)
class Block:
    """A top-level block, as far as it is written."""

    opener: Token
    source: str = ""
    body: str = ""
    loose_body: str = ""
    loose: bool = False
    code: str = ""
    closed: bool = False

    def extend(self, tokens: list[Token], source: str, window: Window, references: References) -> Work["Block"]:
        source = self.source + source
        if self.opener.type == "fence":
            (fence,) = tokens
            body, text = self.body + escape(fence.content), self.code + fence.content
            return Block(self.opener, source, body, code=text, closed=fence.meta["closed"])
        is_list = self.opener.tag in ("ul", "ol")
        html = yield from _write(tokens, references, is_list)
        if not is_list:
            return Block(self.opener, source, self.body + html)
        loose = self.loose or any(
            # An item, or a block directly inside one, that a blank line parts from the one before it.
            token.nesting >= 0
            and 0 < token.level <= 2
            and (tokens[index - 1].nesting <= 0 if index else True)
            and window.follows_blank(token)
            for index, token in enumerate(tokens)
        )
        return replace(
            self,
            source=source,
            body=self.body + html.replace(_OPEN, "").replace(_CLOSE, ""),
            loose_body=self.loose_body + html.replace(_OPEN, "<p>").replace(_CLOSE, "</p>\n"),
            loose=loose,
        )

    def html(self) -> Work[str]:
        if self.opener.type == "fence":
            if self.closed:
                return (yield from code.code_block(self.code, self.opener.info, closed=True))
            return code.opening(self.opener.info) + self.body + code.CLOSING
        if not self.opener.nesting:
            return self.body
        closing = _FIXED["table_close"] if self.opener.tag == "table" else f"</{self.opener.tag}>\n"
        return (self.loose_body if self.loose else self.body) + closing


def _write(tokens: list[Token], references: References, is_list: bool) -> Work[str]:
    """Write all but the top-level closing tag."""
    parts = []
    tag = ""
    for token in tokens:
        if token.type == "inline":
            html, steps = inline(token.content, references, cell=tag in ("td", "th"))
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
