"""Renders the text inside one paragraph, heading or table cell: emphasis, code spans, links and formulas."""

import html
import re
from typing import Any, Literal

from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from ..conf import conf
from .allowed_html import escape, sanitise, with_breaks
from .cache import fragments
from .formulas import formula_at
from .links import BARE_URL, bare_target
from .markers import FIRST_CITATION, FOOTNOTE_REFERENCE, TAG, bracket_citations, footnote_reference, is_footnote
from .mathml import MAX_FORMULA_CHARACTERS, formula_html
from .parsers import Dialect
from .steps import Budget, OverBudget

MAX_STEPS = 4000
MAX_STEPS_PER_CHARACTER = 4
MAX_REFERENCE_CHARACTERS = 1_000_000

# Finds the next place where a rule can match: a syntax character, "![", "http://", "https://" or "www.".
# It starts with one character class, instead of alternatives, because `re` scans for that much faster.
_SYNTAX = re.compile(r"[\n\\`*_~\[\]<&$!hHw](?:(?<![!hHw])|(?<=!)\[|(?<=[hH])(?i:ttps?://)|(?<=w)ww\.)")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)


class Links(dict[str, Any]):
    """Link definitions (`[label]: url`), in the form that markdown-it looks them up.

    Each `[a]` copies a URL of any length into the HTML, so lookups fail once they have returned too much in total.
    """

    used = 0

    def get(self, label: str, default: Any = None) -> Any:
        if found := super().get(label):
            self.used += len(found["href"]) + len(found["title"])
        return found if found and self.used <= MAX_REFERENCE_CHARACTERS else default


class References:
    """What a text defines in one place and uses in another: link definitions and named footnotes."""

    def __init__(self) -> None:
        self.links = Links()
        self.footnotes: set[str] = set()  # without the numbered ones, which are drawn whether or not they are defined

    def __bool__(self) -> bool:
        return bool(self.links or self.footnotes)

    def collect(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type == "definition":
                self.links.setdefault(token.meta["id"], {"href": token.meta["url"], "title": token.meta["title"]})
            elif token.type == "paragraph_open" and not token.meta.get("footnote", "0").isdecimal():
                self.footnotes.add(token.meta["footnote"])

    def update(self, other: "References") -> None:
        self.links.update(other.links)
        self.footnotes.update(other.footnotes)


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


def _formula(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    # Inside a link's label the text that follows is out of view, so nothing there is still growing.
    growing = state.env["growing"] and state.posMax == len(state.src)
    formula = formula_at(state.src, state.pos, state.posMax, growing=growing)
    if not formula or (silent and not formula.closed):  # an unclosed one must not swallow the end of a label
        return False
    state.env["budget"].spend(5 + min(len(formula.source), MAX_FORMULA_CHARACTERS))
    if not silent:
        _push_html(state, formula_html(formula), formula.source)
    state.pos = formula.end
    return True


def _footnote_reference(state: StateInline, silent: bool) -> bool:
    if silent or state.linkLevel or not (match := FOOTNOTE_REFERENCE.match(state.src, state.pos, state.posMax)):
        return False
    if not is_footnote(match[1], state.env["footnotes"]):
        return False
    _push_html(state, footnote_reference(match[1]), match[0])
    state.pos = match.end()
    return True


def _first_citation(state: StateInline, silent: bool) -> bool:
    if silent or not (match := FIRST_CITATION.match(state.src, state.pos, state.posMax)):
        return False
    state.pending += match[0]
    state.pos = match.end()
    return True


def _tag(state: StateInline, silent: bool) -> bool:
    """Accept `<sub>`, `<sup>` and `<kbd>`. What they hold is parsed by itself, as a link's label is."""
    if silent or not (match := TAG.match(state.src, state.pos, state.posMax)):
        return False
    name, end = match[1].lower(), state.posMax
    _push_html(state, f"<{name}>", f"<{name}>", 1)
    if match[2].count("`") % 2:  # the parser would look for the end of a code span beyond the tag
        state.pending = match[2]
    else:
        state.pos, state.posMax = match.span(2)
        state.md.inline.tokenize(state)
    _push_html(state, f"</{name}>", f"</{name}>", -1)
    state.pos, state.posMax = match.end(), end
    return True


def _push_html(state: StateInline, content: str, source: str, nesting: Literal[-1, 0, 1] = 0) -> None:
    token = state.push("html", "", nesting)
    token.content, token.markup = content, source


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
_markdown.inline.ruler.before("escape", "formula", _formula)
_markdown.inline.ruler.before("link", "footnote_reference", _footnote_reference)
_markdown.inline.ruler.before("link", "first_citation", _first_citation)
_markdown.inline.ruler.push("bare_url", _bare_url)
_markdown.inline.ruler.push("cell_break", _cell_break)
_markdown.inline.ruler.push("tag", _tag)


def render_inline(text: str, references: References, *, cell: bool, growing: bool) -> tuple[str, int]:
    """Return sanitised HTML and the steps spent on it. Text that is too costly to parse is only escaped.

    `growing` says that this is the end of a text that is still streaming.
    """
    if not _SYNTAX.search(text):
        return escape(text), 1
    # A growing text seldom comes twice, and link definitions differ from one answer to the next.
    cacheable = not growing and not (references and "[" in text)
    variant = ("inline", cell, *conf().LINK_PREFIXES)
    if cacheable and (cached := fragments.get(text, variant)) is not None:
        return cached, 1
    budget = Budget(min(MAX_STEPS, 100 + MAX_STEPS_PER_CHARACTER * len(text)))
    env = {
        "budget": budget,
        "cell": cell,
        "growing": growing,
        "references": references.links,
        "footnotes": references.footnotes,
    }
    try:
        result = _write(_markdown.inline.parse(text, _markdown, env, []))
    except OverBudget:
        result = with_breaks(text)
    if "<a " in result:  # only a link puts the model's text in an attribute; formulas are already sanitised
        result = bracket_citations(sanitise(result))
    if cacheable:
        fragments.put(text, variant, result)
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
            case "html":
                parts.append(token.content)
            case "softbreak" | "hardbreak":
                parts.append("<br>\n")
            case "image":  # shown as a link, so that nothing loads
                label = escape(_words(token).strip() or str(token.attrs["src"]))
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


def _words(image: Token) -> str:
    """Return an image's description without its markup."""
    return "".join(
        "\n" if child.type.endswith("break") else child.markup if child.type == "html" else child.content
        for child in image.children or []
    )


def _anchor(token: Token, target: str, *, nested: bool) -> tuple[str, str]:
    """Return what goes before and after a link's label. Inside another link that is nothing."""
    href, title = (html.escape(str(token.attrs.get(name, ""))) for name in (target, "title"))
    if not href:  # markdown-it accepts an empty URL without calling validateLink
        return "[", "]()"
    return ("", "") if nested else (f'<a href="{href}" title="{title}">', "</a>")
