"""One run of inline Markdown (a paragraph, a heading or a cell) as sanitised HTML."""

import html
import re
from collections.abc import Mapping
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token

from .links import BARE_URL, CJK_LETTERS, CJK_MARKS, bare_target, safe_url
from .markup import ATTRIBUTES, REL, TAGS, allowed, escape
from .steps import Memo, Meter, OverBudget

MAX_STEPS = 4000
MAX_STEPS_PER_CHARACTER = 4

# Every place where a rule can match. The class comes first so that the search can skip ahead on it.
_SYNTAX = re.compile(r"[\n\\`*_~\[\]<&!hHw](?:(?<![!hHw])|(?<=!)\[|(?<=[hH])(?i:ttps?://)|(?<=w)ww\.)")
# Code and emphasis that can be read in only one way, if nothing else in the run is syntax.
_SPAN = re.compile(
    r"`(?<!``)([^`\s](?:[^`\n]*[^`\s])?)`(?!`)"
    r"|(\*(?<![^ ]\*)\*?)([^\W_][^*]*+)(?<!\s)\2(?![^ .,:;?)])"
)
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_CJK = re.compile(f"[{CJK_LETTERS}{CJK_MARKS}]")

_runs = Memo(4_000_000)
_cleaner = nh3.Cleaner(
    tags=TAGS,
    attributes={"*": set()} | {tag: set(names) for tag, names in ATTRIBUTES.items()},
    attribute_filter=lambda tag, name, value: value if name == "rel" or allowed(tag, name, value) else None,
    link_rel=REL,
    url_schemes={"http", "https"},
)


class _State(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """Beside CJK text, which puts no spaces around words, punctuation does not stop `*` or `~~`."""
        scanned = super().scanDelims(start, canSplitWord)
        self.env["meter"].spend(scanned.length)
        end = start + scanned.length
        before, after = self.src[start - 1] if start else " ", self.src[end] if end < self.posMax else " "
        if canSplitWord and _CJK.search(before + after):
            return Scanned(not after.isspace(), not before.isspace(), scanned.length)
        return scanned


class _Parser(ParserInline):
    def skipToken(self, state: StateInline) -> None:
        state.env["meter"].spend(1)
        super().skipToken(state)

    def parse(self, src: str, md: MarkdownIt, env: Any, tokens: list[Token]) -> list[Token]:
        state = _State(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return tokens


def _text(state: StateInline, silent: bool) -> bool:
    """Take text up to the next syntax. As the first rule it sees every step, so it keeps the count."""
    match = _SYNTAX.search(state.src, state.pos, state.posMax)
    end = match.start() if match else state.posMax
    # A link's destination is read character by character, and may be read again from the next bracket.
    state.env["meter"].spend(4 if state.src[state.pos] == "[" else 1)
    if end == state.pos:
        return False
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True


def _bare_url(state: StateInline, silent: bool) -> bool:
    if silent or state.linkLevel or not (match := BARE_URL.match(state.src, state.pos, state.posMax)):
        return False
    state.env["meter"].spend(5)
    if target := bare_target(match[0]):
        state.push("link_open", "a", 1).attrs = {"href": target}
        state.pending = match[0]
        state.push("link_close", "a", -1)
    else:
        state.pending += match[0]
    state.pos = match.end()
    return True


def _cell_break(state: StateInline, silent: bool) -> bool:
    if not (state.env["cell"] and (match := _BREAK.match(state.src, state.pos, state.posMax))):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = match.end()
    return True


class Dialect(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url  # percent-encoding would hide backslashes and control characters from the policy

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return safe_url(url) is not None


_markdown = Dialect("js-default", {"maxNesting": 20})
_markdown.inline = _Parser()
_markdown.inline.ruler.disable(["linkify", "html_inline"])
_markdown.inline.ruler.at("text", _text)
_markdown.inline.ruler.push("bare_url", _bare_url)
_markdown.inline.ruler.push("cell_break", _cell_break)


def inline(text: str, references: Mapping[str, Any], *, cell: bool) -> tuple[str, int]:
    """Return the HTML and the steps spent on it."""
    if not _SYNTAX.search(text):
        return escape(text), 1
    if len(text) <= MAX_STEPS and (simple := _simple(text)) is not None:
        return simple, 2 + len(text) // 16
    env: dict[str, Any] = {"cell": cell}
    if references and "[" in text:
        env["references"] = references
    elif (known := _runs.get(text, cell)) is not None:
        return known, 1
    meter = env["meter"] = Meter(min(MAX_STEPS, 100 + MAX_STEPS_PER_CHARACTER * len(text)))
    try:
        result = _cleaner.clean(_write(_markdown.inline.parse(text, _markdown, env, [])))
    except OverBudget:
        result = escape(text)
    if "references" not in env:
        _runs.put(text, cell, result)
    return result, 5 + 2 * min(meter.spent, meter.budget)


def _simple(text: str) -> str | None:
    """Write the commonest runs as the parser would, at a tenth of its cost."""
    parts = _SPAN.split(escape(text))
    if _SYNTAX.search(" ".join([*parts[::4], *filter(None, parts[3::4])])):
        return None
    result = parts[0]
    for code, mark, words, after in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        tag = "code" if code else "em" if mark == "*" else "strong"
        result += f"<{tag}>{code or words}</{tag}>{after}"
    return result


def _write(tokens: list[Token]) -> str:
    parts = []
    closers: list[str] = []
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
            case "image":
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
    href, title = (html.escape(str(token.attrs.get(name, ""))) for name in (target, "title"))
    if not href:  # the parser does not ask the policy about an empty URL
        return "[", "]()"
    return ("", "") if nested else (f'<a href="{href}" title="{title}">', "</a>")
