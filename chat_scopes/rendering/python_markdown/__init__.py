"""The optional renderer: Python-Markdown with our extensions, sanitised by bleach."""

import threading
from functools import lru_cache
from typing import Any

from bleach.sanitizer import Cleaner
from markdown import Markdown
from markdown.extensions.sane_lists import SaneUListProcessor
from markdown.inlinepatterns import SimpleTagInlineProcessor, SimpleTextInlineProcessor

from ...conf import conf
from ..allowed_html import TAGS, allowed
from ..links import BARE_URL
from ..markers import FIRST_CITATION, TAG, bracket_citations
from . import block_processors, cost_limits, inline_processors, link_processors
from .aside import INLINE_TAG, Aside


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
        super().__init__(extensions=[*extensions, "nl2br"])
        self.ESCAPED_CHARS = [*self.ESCAPED_CHARS, "|", "$", "~"]
        aside = self._aside = Aside(self)
        self._footnotes: set[str] = set()
        # bleach only iterates over a filter, though its stubs ask for a class.
        filters: list[Any] = [link_processors.add_rel]
        self._cleaner = Cleaner({*TAGS, INLINE_TAG}, allowed, {"http", "https"}, strip=True, filters=filters)

        # In each registry a higher number runs earlier, and a name that is taken replaces the library's processor.
        self.preprocessors.deregister("html_block")
        self.preprocessors.register(cost_limits.Fences(self, aside), "fences", 29)

        register_block = self.parser.blockprocessors.register
        register_block(cost_limits.BlockBudget(self, aside), "block_budget", 1000)
        register_block(block_processors.TableBlock(self.parser), "table", 75)
        register_block(block_processors.FormulaLines(self.parser), "formula_lines", 74)
        register_block(block_processors.Heading(self.parser), "hashheader", 70)
        register_block(block_processors.NumberedList(self.parser), "olist", 40)
        register_block(SaneUListProcessor(self.parser), "ulist", 30)
        register_block(block_processors.Quote(self.parser), "quote", 20)
        register_block(block_processors.Footnotes(self, self._footnotes), "footnote", 17)
        register_block(link_processors.LinkDefinitions(self.parser), "reference", 15)

        self.treeprocessors.register(inline_processors.Directions(self), "directions", 24)
        self.treeprocessors.register(inline_processors.Formulas(self, aside), "formulas", 23)
        self.treeprocessors.register(inline_processors.Markers(self, aside), "markers", 22)
        # Inline patterns run at 20.
        self.treeprocessors.register(cost_limits.InlineBudget(self, aside), "inline_budget", 21)
        self.treeprocessors.register(inline_processors.LiteralMarks(self), "literal_marks", 20.5)
        self.treeprocessors.register(link_processors.LinkCleaner(self), "links", -10)

        self.inlinePatterns.deregister("html")
        self.inlinePatterns.deregister("automail")
        self.inlinePatterns.register(SimpleTextInlineProcessor(f"({FIRST_CITATION.pattern})"), "first_citation", 171)
        self.inlinePatterns.register(inline_processors.FootnoteReference(aside, self._footnotes), "footnote", 116)
        self.inlinePatterns.register(link_processors.BareUrl(BARE_URL.pattern), "bare_url", 115)
        self.inlinePatterns.register(inline_processors.CellBreak("(?i:<br ?/?>)", "br"), "cell_break", 90)
        self.inlinePatterns.register(inline_processors.Tag(TAG.pattern), "tag", 95)
        # Only later patterns look inside a match.
        self.inlinePatterns.register(inline_processors.Tag(TAG.pattern), "inner_tag", 94)
        self.inlinePatterns.register(SimpleTagInlineProcessor(r"(~~)(?=\S)(.+?)(?<=\S)~~", "s"), "strike", 65)

    def to_html(self, source: str) -> str:
        self._footnotes.clear()
        return self._aside.restore(bracket_citations(self._cleaner.clean(self.reset().convert(source))))
