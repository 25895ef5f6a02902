"""The optional renderer: Python-Markdown, sanitised by bleach.

It uses the library's extension API, except that `_Heading` edits one of its patterns. pyproject.toml bounds the
library's version, and the test of "#1234" fails if that edit stops working.
"""

import html
import re
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from bleach.sanitizer import Cleaner
from markdown import Markdown
from markdown.blockprocessors import BlockProcessor, HashHeaderProcessor
from markdown.extensions.tables import TableExtension
from markdown.inlinepatterns import InlineProcessor, SimpleTagInlineProcessor, SubstituteTagInlineProcessor
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import AtomicString

from ...conf import conf
from ..code import code_block
from ..links import BARE_URL, bare_target, safe_url
from ..markup import REL, TAGS, allowed, plain
from ..steps import run_to_end

# Python-Markdown cannot be interrupted, so its cost is estimated from the source before it runs.
MAX_DEPTH = 12
MAX_ELEMENTS = 25_000  # a line counts as two, a syntax character as one
# The library reads a paragraph again for each syntax character in it, and a block again for each heading, rule or
# link definition in it.
MAX_REREADINGS = 300
MAX_REREAD_CHARACTERS = 2_000_000

_FENCE = re.compile(r"(`{3,}+(?=[^`]*$)|~{3,}+)(.*)")
_ELEMENT = re.compile(r"[|<>&\[]|[-+.] |[*`]++|://")
_DIVIDER = re.compile(r"^ {0,3}(?:#|[-=_* ]++$|\[[^\[\]\n]*+\]:)", re.MULTILINE)
_TABLE = re.compile(r"(.*+)\n[-|: ]++\n")
_MARK = re.compile(r"[\[<`~*_\\&]")
_NO_TAG = "unlinked"  # not on the allow-list, so bleach leaves only the content
_ASIDE = re.compile(r"<pre>(\d+)</pre>")


def convert(source: str) -> str:
    try:
        return _converter(threading.get_ident(), *conf().MARKDOWN_EXTENSIONS).to_html(source)
    except Exception:
        _converter.cache_clear()  # a parser that failed halfway keeps some of that text's state
        raise


@lru_cache(maxsize=32)
def _converter(thread: int, *extensions: str) -> "_Converter":
    """Return this thread's converter. Neither Python-Markdown nor bleach is thread-safe."""
    return _Converter(extensions)


class _Converter(Markdown):
    def __init__(self, extensions: tuple[str, ...]) -> None:
        super().__init__(extensions=[*extensions, TableExtension(use_align_attribute=True)])
        self.preprocessors.deregister("html_block")
        self.preprocessors.register(_Fences(self), "fences", 29)
        self.parser.blockprocessors.register(_BlockBudget(self.parser), "block_budget", 1000)
        self.parser.blockprocessors.register(_Heading(self.parser), "hashheader", 70)
        self.treeprocessors.register(_InlineBudget(self), "inline_budget", 21)
        self.treeprocessors.register(_Links(self), "links", -10)
        self.inlinePatterns.deregister("html")
        self.inlinePatterns.deregister("automail")
        self.inlinePatterns.register(_BareUrl(BARE_URL.pattern), "bare_url", 115)
        self.inlinePatterns.register(_CellBreak("(?i:<br ?/?>)", "br"), "cell_break", 90)
        self.inlinePatterns.register(SimpleTagInlineProcessor(r"(~~)(?=\S)(.+?)(?<=\S)~~", "s"), "strike", 65)
        filters: list[Any] = [_add_rel]  # bleach only iterates over a filter, though its stubs ask for a class
        self._cleaner = Cleaner(TAGS, allowed, {"http", "https"}, strip=True, filters=filters)
        self._aside: dict[str, str] = {}

    def to_html(self, source: str) -> str:
        cleaned = self._cleaner.clean(self.reset().convert(source))
        aside, self._aside = self._aside, {}
        # Text cannot imitate a placeholder, because bleach escapes "<" in text and in attributes.
        return _ASIDE.sub(lambda match: aside.pop(match[1], match[0]), cleaned)

    def set_aside(self, escaped: str) -> str:
        """Return a placeholder for HTML that is already safe. It is put back after bleach, which is slow."""
        key = str(len(self._aside))
        self._aside[key] = escaped
        return self.htmlStash.store(f"<pre>{key}</pre>")


class _Fences(Preprocessor):
    """Render fenced code, closed or not. Also count elements, and show all text past MAX_ELEMENTS as plain."""

    md: _Converter

    def run(self, lines: list[str]) -> list[str]:
        result, elements, remaining = [], 0, iter(lines)
        for line in remaining:
            elements += 2 + len(_ELEMENT.findall(line))
            if elements > MAX_ELEMENTS:
                block = plain("\n".join([line, *remaining]))
            elif opener := _FENCE.match(line):
                block = self._code(opener[1], opener[2], remaining)
            else:
                result.append(line)
                continue
            result += ["", self.md.set_aside(block), "", ""]
        return result

    def _code(self, fence: str, info: str, lines: Iterator[str]) -> str:
        code: list[str] = []
        for line in lines:
            if line.startswith(fence) and not line.rstrip().strip(fence[0]):
                return run_to_end(code_block("".join(code), info, closed=True))
            code.append(f"{line}\n")
        return run_to_end(code_block("".join(code).rstrip("\n"), info, closed=False))


class _Heading(HashHeaderProcessor):
    """Require a space after the hashes, so that "#1234" stays a ticket number."""

    RE = re.compile(HashHeaderProcessor.RE.pattern.replace("#{1,6})", "#{1,6})(?= )"))


def _costly(rereadings: int, text: str) -> bool:
    return rereadings > MAX_REREADINGS or rereadings * len(text) > MAX_REREAD_CHARACTERS


class _BlockBudget(BlockProcessor):
    """Show a block as plain text if it is too deep, too costly, or a table that is mostly missing cells."""

    def test(self, parent: Element, block: str) -> bool:
        table, rows = _TABLE.match(block), block.count("\n")
        mostly_missing = table and table[1].count("|") * rows > 2 * block.count("|") + 4 * rows
        too_deep = len(self.parser.state) > MAX_DEPTH
        return bool(mostly_missing) or too_deep or _costly(len(_DIVIDER.findall(block)), block)

    def run(self, parent: Element, blocks: list[str]) -> None:
        assert isinstance(self.parser.md, _Converter)
        SubElement(parent, "p").text = self.parser.md.set_aside(plain(blocks.pop(0)))


class _InlineBudget(Treeprocessor):
    """Show too costly a paragraph as plain text, and drop link definitions that could multiply the output."""

    md: _Converter

    def run(self, root: Element) -> None:
        for element in root.iter():
            element.text, element.tail = self._affordable(element.text), self._affordable(element.tail)
        uses = "".join(root.itertext()).count("[")
        for label, (url, title) in list(self.md.references.items()):
            if uses * len(url + (title or "")) > MAX_REREAD_CHARACTERS:
                del self.md.references[label]

    def _affordable(self, text: str | None) -> str | None:
        if text and not isinstance(text, AtomicString) and _costly(len(_MARK.findall(text)), text):
            return self.md.set_aside(plain(text))
        return text


class _BareUrl(InlineProcessor):
    ANCESTOR_EXCLUDES = ("a",)

    def handleMatch(  # type: ignore[override]
        self, match: re.Match[str], data: str
    ) -> tuple[Element | None, int | None, int | None]:
        if not (target := bare_target(match[0])):
            return None, None, None
        link = Element("a", href=target)
        link.text = AtomicString(match[0])
        return link, match.start(), match.end()


class _CellBreak(SubstituteTagInlineProcessor):
    """Accept `<br>` in a table cell, by excluding every other place that holds text."""

    ANCESTOR_EXCLUDES = ("p", "li", "h1", "h2", "h3", "h4", "h5", "h6", "dd", "dt")


class _Links(Treeprocessor):
    """Turn images into links, and refused links back into text."""

    def run(self, root: Element) -> None:
        linked = {image for link in root.iter("a") for image in link.iter("img")}
        for element in root.iter():
            if element.tag == "img":
                element.tag, element.text = _NO_TAG, element.get("alt") or element.get("src")
                if element not in linked:
                    element.tag = "a"
                    element.set("href", element.get("src", ""))
            if element.tag != "a":
                continue
            url = element.get("href", "")
            # Entities pass through the library as they are, and the browser decodes them.
            if safe_url(url) and safe_url(html.unescape(url)):
                continue
            element.tag = _NO_TAG
            if not url.startswith("#fn") and url != element.text:  # a footnote's own links only lose their target
                element.text, element.tail = f"[{element.text or ''}", f"]({url}){element.tail or ''}"


def _add_rel(source: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A bleach filter that adds `rel` to each link. It also puts `href` first, where `render` looks for it."""
    for token in source:
        if token["type"] == "StartTag" and token["name"] == "a":
            href = {key: value for key, value in token["data"].items() if key == (None, "href")}
            token["data"] = href | token["data"] | {(None, "rel"): REL}
        yield token
