"""Renders the text inside one paragraph, heading or table cell: emphasis, code spans and links."""

import html
import re
from collections.abc import Mapping
from typing import Any

import nh3
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .cache import HtmlCache
from .dialect import Dialect
from .links import BARE_URL, bare_target
from .markup import ATTRIBUTES, REL, TAGS, allowed, escape
from .steps import Budget, OverBudget

MAX_STEPS = 4000
MAX_STEPS_PER_CHARACTER = 4

# Finds the next place where a rule can match: a syntax character, "![", "http://", "https://" or "www.".
# It starts with one character class, instead of alternatives, because `re` scans for that much faster.
_SYNTAX = re.compile(r"[\n\\`*_~\[\]<&!hHw](?:(?<![!hHw])|(?<=!)\[|(?<=[hH])(?i:ttps?://)|(?<=w)ww\.)")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)

_cache = HtmlCache(4_000_000)
_cleaner = nh3.Cleaner(
    tags=TAGS,
    attributes={"*": set()} | {tag: set(names) for tag, names in ATTRIBUTES.items()},
    attribute_filter=lambda tag, name, value: value if name == "rel" or allowed(tag, name, value) else None,
    link_rel=REL,
    url_schemes={"http", "https"},
)


def _text(state: StateInline, silent: bool) -> bool:
    """Consume plain text up to the next syntax. This rule is tried first at every position, so it counts the steps."""
    match = _SYNTAX.search(state.src, state.pos, state.posMax)
    end = match.start() if match else state.posMax
    # A bracket costs more: the parser reads a link's URL character by character, and again if the link is unclosed.
    state.env["budget"].spend(4 if state.src[state.pos] == "[" else 1)
    if end == state.pos:
        return False
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Make a link of a URL that is written without any markup."""
    if silent or state.linkLevel or not (match := BARE_URL.match(state.src, state.pos, state.posMax)):
        return False
    state.env["budget"].spend(5)
    if target := bare_target(match[0]):
        state.push("link_open", "a", 1).attrs = {"href": target}
        state.pending = match[0]
        state.push("link_close", "a", -1)
    else:
        state.pending += match[0]
    state.pos = match.end()
    return True


def _cell_break(state: StateInline, silent: bool) -> bool:
    """Accept `<br>` in a table cell, where Markdown has no other way to break a line."""
    if not (state.env["cell"] and (match := _BREAK.match(state.src, state.pos, state.posMax))):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = match.end()
    return True


_markdown = Dialect(maxNesting=20)
_markdown.inline.ruler.disable(["linkify", "html_inline"])
_markdown.inline.ruler.at("text", _text)
_markdown.inline.ruler.push("bare_url", _bare_url)
_markdown.inline.ruler.push("cell_break", _cell_break)


def render_inline(text: str, references: Mapping[str, Any], *, cell: bool) -> tuple[str, int]:
    """Return sanitised HTML and the steps spent on it. Text that is too costly to parse is only escaped."""
    if not _SYNTAX.search(text):
        return escape(text), 1
    cacheable = not (references and "[" in text)  # link definitions differ from one answer to the next
    if cacheable and (cached := _cache.get(text, cell)) is not None:
        return cached, 1
    budget = Budget(min(MAX_STEPS, 100 + MAX_STEPS_PER_CHARACTER * len(text)))
    env = {"budget": budget, "cell": cell, "references": references}
    try:
        result = _cleaner.clean(_write(_markdown.inline.parse(text, _markdown, env, [])))
    except OverBudget:
        result = escape(text)
    if cacheable:
        _cache.put(text, cell, result)
    return result, 5 + 2 * min(budget.spent, budget.limit)  # writing and sanitising cost about as much as parsing


def _write(tokens: list[Token]) -> str:
    parts = []
    closers: list[str] = []  # one for each link that is open
    for token in tokens:
        match token.type:
            case "text" | "text_special":
                parts.append(escape(token.content))
            case "code_inline":
                parts.append(f"<code>{escape(token.content)}</code>")
            case "softbreak":
                parts.append("\n")
            case "hardbreak":
                parts.append("<br>\n")
            case "image":  # shown as a link, so that nothing loads
                words = "".join(child.content or "\n" * child.type.endswith("break") for child in token.children or [])
                label = escape(words.strip() or str(token.attrs["src"]))
                parts.append(label.join(_anchor(token, "src", nested=bool(closers))))
            case "link_open":
                opener, closer = _anchor(token, "href", nested=bool(closers))
                parts.append(opener)
                closers.append(closer)
            case "link_close":
                parts.append(closers.pop())
            case _:
                parts.append(f"<{token.tag}>" if token.nesting > 0 else f"</{token.tag}>")
    return "".join(parts)


def _anchor(token: Token, target: str, *, nested: bool) -> tuple[str, str]:
    """Return what goes before and after a link's label. Inside another link that is nothing."""
    href, title = (html.escape(str(token.attrs.get(name, ""))) for name in (target, "title"))
    if not href:  # markdown-it accepts an empty URL without calling validateLink
        return "[", "]()"
    return ("", "") if nested else (f'<a href="{href}" title="{title}">', "</a>")
