"""Our subclasses of markdown-it's parser classes.

The other modules extend markdown-it only by adding rules, as any plugin does. No rule can do what is here, so this is
the one module that overrides the library's internals. pyproject.toml bounds the library's version for that reason, and
tests/rendering/test_dialect.py fails if an override is no longer called.
"""

import re
from functools import cached_property

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from ..values.literal_marks import literal_marks
from .formulas import mask_code_and_formulas
from .links import CJK_LETTERS, CJK_MARKS, safe_url

_CJK = re.compile(f"[{CJK_LETTERS}{CJK_MARKS}]")


class Dialect(MarkdownIt):
    """CommonMark with tables and strikethrough, under our link policy. Inline parsing needs `env["budget"]`."""

    def __init__(self, **options: object) -> None:
        super().__init__("js-default", options)
        self.inline = _InlineParser()

    def normalizeLink(self, url: str) -> str:
        return url  # percent-encoding would hide backslashes and control characters from the policy

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return safe_url(url) is not None


class _InlineParser(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        """Parse as the base class does, but with our state class, for which it has no hook."""
        state = _InlineState(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return tokens

    def skipToken(self, state: StateInline) -> None:
        """Count the search for a link's closing bracket. It is quadratic and mostly calls no rule that could count."""
        state.env["budget"].spend(1)
        super().skipToken(state)


class _InlineState(StateInline):
    @cached_property
    def _literal(self) -> set[int]:
        """The position of each mark that belongs to a number or a calculation."""
        return {at for start, end in literal_marks(mask_code_and_formulas(self.src)) for at in range(start, end)}

    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """Decide whether a run of `*`, `_` or `~` can open or close emphasis.

        CommonMark does not close `**Note:**this`, where punctuation is inside and a letter outside. Chinese, Japanese
        and Korean are written just so, without a space, so next to them only white space counts.
        """
        scanned = super().scanDelims(start, canSplitWord)
        self.env["budget"].spend(scanned.length)
        if start in self._literal:
            return Scanned(can_open=False, can_close=False, length=scanned.length)
        end = start + scanned.length
        before = self.src[start - 1] if start else " "
        after = self.src[end] if end < self.posMax else " "
        if canSplitWord and _CJK.search(before + after):
            return Scanned(can_open=not after.isspace(), can_close=not before.isspace(), length=scanned.length)
        return scanned
