"""The optional renderer: Python-Markdown and bleach."""

import html
import re
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from bleach.html5lib_shim import Filter
from bleach.sanitizer import Cleaner
from markdown import Markdown
from markdown.blockprocessors import BlockProcessor, HashHeaderProcessor
from markdown.extensions.tables import TableExtension
from markdown.inlinepatterns import InlineProcessor, SimpleTagInlineProcessor, SubstituteTagInlineProcessor
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import AtomicString

from ..conf import conf
from .code import code_block
from .links import BARE_URL, bare_target, safe_url
from .markup import REL, TAGS, allowed, escape, plain
from .work import finish

MAX_DEPTH = 12
# Each mark makes the library read its run of text again, and each heading, rule or definition its block.
MAX_REREADINGS = 300
MAX_REREAD_CHARACTERS = 2_000_000

_FENCE = re.compile(r"(`{3,}+(?=[^`]*$)|~{3,}+)(.*)")
_DIVIDER = re.compile(r"^ {0,3}(?:#|[-=_* ]++$|\[[^\[\]\n]*+\]:)", re.MULTILINE)
_MARK = re.compile(r"[\[<`~*_\\&]")
_TEXT_BLOCKS = ("p", "li", "h1", "h2", "h3", "h4", "h5", "h6", "dd", "dt")


def convert(source: str) -> str:
    markdown, cleaner = _tools(threading.get_ident(), *conf().MARKDOWN_EXTENSIONS)
    try:
        return cleaner.clean(markdown.reset().convert(source))
    except BaseException:
        _tools.cache_clear()  # a parser that failed halfway keeps some of that text's state
        raise


@lru_cache(maxsize=32)
def _tools(thread: int, *extensions: str) -> tuple[Markdown, Cleaner]:
    """Neither object may be shared between threads."""
    markdown = Markdown(extensions=[*extensions, TableExtension(use_align_attribute=True)])
    markdown.preprocessors.deregister("html_block")
    markdown.inlinePatterns.deregister("html")
    markdown.inlinePatterns.deregister("automail")
    markdown.preprocessors.register(_Fences(markdown), "fences", 29)
    markdown.parser.blockprocessors.register(_BlockBudget(markdown.parser), "block_budget", 1000)
    markdown.parser.blockprocessors.register(_Heading(markdown.parser), "hashheader", 70)
    markdown.treeprocessors.register(_InlineBudget(markdown), "inline_budget", 21)
    markdown.inlinePatterns.register(_BareUrl(BARE_URL.pattern), "bare_url", 115)
    markdown.inlinePatterns.register(_CellBreak("(?i:<br ?/?>)", "br"), "cell_break", 90)
    markdown.inlinePatterns.register(SimpleTagInlineProcessor(r"(~~)(?=\S)(.+?)(?<=\S)~~", "s"), "strike", 65)
    markdown.treeprocessors.register(_Links(markdown), "links", -10)
    return markdown, Cleaner(tags=TAGS, attributes=allowed, protocols={"http", "https"}, strip=True, filters=[_Rel])


class _Fences(Preprocessor):
    """The stock extension knows no unclosed fence, and searches the whole text again for each one."""

    def run(self, lines: list[str]) -> list[str]:
        result = []
        remaining = iter(lines)
        for line in remaining:
            if not (opener := _FENCE.match(line)):
                result.append(line)
                continue
            code, closed = [], False
            for inside in remaining:
                if closed := inside.startswith(opener[1]) and not inside.rstrip().strip(opener[1][0]):
                    break
                code.append(f"{inside}\n")
            text = "".join(code) if closed else "".join(code).rstrip("\n")
            result += ["", self.md.htmlStash.store(finish(code_block(text, opener[2], closed=closed))), ""]
        return result


class _Heading(HashHeaderProcessor):
    """Ask for a space, so that "#1234" stays a ticket number."""

    RE = re.compile(HashHeaderProcessor.RE.pattern.replace("#{1,6})", "#{1,6})(?= )"))


def _costly(rereadings: int, text: str) -> bool:
    return rereadings > MAX_REREADINGS or rereadings * len(text) > MAX_REREAD_CHARACTERS


class _BlockBudget(BlockProcessor):
    def test(self, parent: Element, block: str) -> bool:
        cells = block.partition("\n")[0].count("|") * block.count("\n")  # short rows are filled up
        return len(self.parser.state) > MAX_DEPTH or cells > len(block) or _costly(len(_DIVIDER.findall(block)), block)

    def run(self, parent: Element, blocks: list[str]) -> None:
        SubElement(parent, "p").text = self.parser.md.htmlStash.store(plain(blocks.pop(0)))


class _InlineBudget(Treeprocessor):
    def run(self, root: Element) -> None:
        for element in root.iter():
            element.text, element.tail = self._affordable(element.text), self._affordable(element.tail)

    def _affordable(self, text: str | None) -> str | None:
        if text and not isinstance(text, AtomicString) and _costly(len(_MARK.findall(text)), text):
            return self.md.htmlStash.store(escape(text))
        return text


class _BareUrl(InlineProcessor):
    ANCESTOR_EXCLUDES = ("a",)

    def handleMatch(self, match: re.Match[str], data: str) -> tuple[Element | None, int | None, int | None]:
        if not (target := bare_target(match[0])):
            return None, None, None
        link = Element("a", href=target)
        link.text = AtomicString(match[0])
        return link, match.start(), match.end()


class _CellBreak(SubstituteTagInlineProcessor):
    ANCESTOR_EXCLUDES = _TEXT_BLOCKS


class _Links(Treeprocessor):
    """Turn images into links, and refused links back into text."""

    def run(self, root: Element) -> None:
        linked = {image for link in root.iter("a") for image in link.iter("img")}
        for element in root.iter():
            if element.tag == "img":
                element.tag, element.text = "span", element.get("alt") or element.get("src")
                if element not in linked:
                    element.tag = "a"
                    element.set("href", element.get("src", ""))
            if element.tag != "a":
                continue
            url = element.get("href", "")
            # Entities pass through the library as they are, and the browser decodes them.
            if safe_url(url) and safe_url(html.unescape(url)):
                continue
            element.tag = "span"
            if not url.startswith("#fn") and url != element.text:  # a footnote's own links only lose their target
                element.text, element.tail = f"[{element.text or ''}", f"]({url}){element.tail or ''}"


class _Rel(Filter):
    def __iter__(self) -> Iterator[dict[str, Any]]:
        for token in super().__iter__():
            if token["type"] == "StartTag" and token["name"] == "a":
                href = {key: value for key, value in token["data"].items() if key == (None, "href")}
                token["data"] = href | token["data"] | {(None, "rel"): REL}  # `base` looks for href first
            yield token
