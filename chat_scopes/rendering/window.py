"""Parses a stretch of source into block tokens, and finds where it can be cut.

A cut is a place where the HTML of all that comes before it is certain, whatever text arrives later.
"""

import re
from itertools import accumulate

from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from . import block_rules
from .formulas import mask_code_and_formulas, may_display_formulas
from .markers import TAG_NAMES
from .parsers import Dialect
from .steps import OverBudget

MAX_STEPS = 5000
MAX_DEPTH = 32  # a quote is one level and a list two
MAX_COLUMNS = 200

# Matches a half-written line whose kind (item, heading, text...) is already certain. "1" or "-" could still become
# several things, but a line with a letter cannot, unless it starts a fence, which a later backtick would cancel.
_DECIDED = re.compile(r"(?![^`]*+```).*?[^\W\d_]")
_LIST_MARKER = re.compile(r" *[-+*\d]")
_SENTENCE_GAP = re.compile(r"(?:[.!?][ \n]|[。！？])(?=[^\W\d_])")
_WORD_GAP = re.compile(r"[ \n，、](?=[^\W\d_])")
_CUT_LEVELS = {"list_item_open": 1, "row": 2}  # the depth of a top-level list's items and a table's rows
_PARAGRAPH = ["paragraph_open", "inline", "paragraph_close"]
_MID_LINE = "x"  # replaces the consumed start of a line of code, so that the rest cannot look like a closing fence


def _count_steps(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A rule that never matches. markdown-it tries it first whenever it looks at a line, so it enforces the limits."""
    window: Window = state.env["window"]
    start, stop = state.bMarks[line], state.eMarks[line]
    window.steps += 1 + (stop - start) // 48
    if stop > window.reached:
        window.reached = stop
    if (
        window.steps + len(state.tokens) > MAX_STEPS
        or state.level > MAX_DEPTH
        or (stop - start > MAX_COLUMNS and state.src.count("|", start, stop) > MAX_COLUMNS + 1)
    ):
        if not state.level:  # add a token to cut at, so that the blocks before it stay formatted
            state.push("over_budget", "", 0).map = [state.line, state.line + 1]
        raise OverBudget
    return False


_markdown = Dialect(inline_definitions=True)
_rules = _markdown.block.ruler
_rules.before("table", "count_steps", _count_steps, {"alt": ["paragraph", "reference", "blockquote", "list"]})
# Try lists before tables, as GitHub does. Otherwise "- a|b" could be a table's header at the start of a window, but an
# item in the middle of one.
_rules.disable(["table", "html_block"])
_rules.at("blockquote", block_rules.quote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
_rules.at("list", block_rules.list_unless_sum, {"alt": ["paragraph", "reference", "blockquote"]})
_rules.after("list", "late_table", block_rules.table, {"alt": ["paragraph", "reference"]})
_rules.before("reference", "footnote", block_rules.footnote, {"alt": ["paragraph"]})
_rules.before("lheading", "paragraph_with_formula", block_rules.paragraph_with_formula)


class Window:
    """The block tokens of the first `size` characters of `text`.

    `context` is consumed source that the parser needs again, such as a table's header: see `context_of`.
    """

    def __init__(self, context: str, text: str, size: int, *, final: bool) -> None:
        self.source = context + text[:size]
        self.start = len(context)  # the offset in `source` where `tokens` begin
        self.final = final  # whether the text ends with this window
        self.tokens: list[Token] = []
        self.steps = 0
        self.reached = 0  # the furthest offset that the parser looked at
        self.over_budget = False
        self.may_display_formulas = may_display_formulas(self.source)
        *complete, self.unfinished_line = self.source.split("\n")
        self._complete_lines = len(complete)
        self._line_starts = [0, *accumulate(len(line) + 1 for line in complete)]
        try:
            self._parse()
        except OverBudget:
            self.over_budget = True
        self.steps += len(self.tokens)
        if "```" in self.source or "~~~" in self.source:
            self._mark_closed_fences()

    def _parse(self) -> None:
        count = self.source.count
        # markdown-it scans lines, quote marks and indentation without calling a rule, so charge for them in advance.
        self.steps = 10 + (self._complete_lines + count(">")) // 2 + (count("  ") + count("\t")) // 8
        if self.steps > MAX_STEPS:
            self.reached = len(self.source)
            raise OverBudget
        _markdown.block.parse(self.source, _markdown, {"window": self}, self.tokens)

    def _mark_closed_fences(self) -> None:
        """Set `meta["closed"]` on each fence. A closed one spans its content and two more lines."""
        for token in self.tokens:
            if token.type == "fence":
                first, after = _lines(token)
                inside = token.content.count("\n") + (token.content[-1:] not in ("", "\n"))
                token.meta["closed"] = after - first == inside + 2 and (self.final or after <= self._complete_lines)

    def mark_growing(self) -> None:
        """Set `meta["growing"]` on the last text, to which more may be added. Empty cells after it do not count."""
        if self.unfinished_line:
            for token in reversed(self.tokens):
                if token.content:
                    token.meta["growing"] = True
                    break

    def resume(self, tag: str) -> None:
        """Drop the tokens that would open the block again, when the window continues an open block with this tag."""
        if not self.tokens or self.tokens[0].tag != tag:
            return
        if tag == "code":
            self.tokens[0].meta["resumed"] = True
            self.tokens[0].content = self.tokens[0].content[self.source[self.start - 1] == _MID_LINE :]
        elif tag == "table":
            body = (index for index, token in enumerate(self.tokens) if token.type == "tbody_open")
            del self.tokens[: next(body, len(self.tokens)) + 1]
        else:
            del self.tokens[0]

    def offset(self, token: Token) -> int:
        """Return where the token's first line starts in `source`."""
        return self._line_starts[_lines(token)[0]]

    def follows_blank(self, token: Token) -> bool:
        end = self.offset(token) - 1
        return end >= 0 and not self.source[self.source.rfind("\n", 0, end) + 1 : end].strip(" \t")

    def cuts(self) -> list[int]:
        """Return the index of each token that is certain to start a top-level block, a list item or a table row."""
        # An undecided last line may become a table's `|---|` row, so the line before it is not certain either.
        # Next to a formula no line is decided: "- ab cd" is a list item, but "- ab cd^2" may continue the formula.
        decided = (
            self.final
            or not self.unfinished_line
            or (not self.may_display_formulas and _DECIDED.match(self.unfinished_line))
        )
        last = self._complete_lines - (0 if decided else 2)
        cuts, line, reference = [], -1, False
        for index, token in enumerate(self.tokens):
            if token.nesting >= 0 and token.level == _CUT_LEVELS.get(token.type, 0):
                previous, line = line, _lines(token)[0]
                if line > last and not self._stands_apart(index):
                    break
                # Text right below a link definition may turn out to be its title.
                may_be_title = reference and token.tag in ("p", "h1", "h2", "code") and not self.follows_blank(token)
                if index and line != previous and not may_be_title:
                    cuts.append(index)
                    reference = False
            reference = reference or token.type == "definition"
        return cuts

    def _stands_apart(self, index: int) -> bool:
        """Tell whether this token starts a top-level block after a blank line, and cannot join a list above it."""
        token = self.tokens[index]
        may_join = self.tokens[index - 1].tag in ("ul", "ol") and _LIST_MARKER.match(self.source, self.offset(token))
        return not token.level and self.follows_blank(token) and not may_join

    def end_of_code(self) -> int:
        """Cut inside an unclosed fence: trim its token to the code that is certain, and return that code's end.

        Return 0 if the window holds anything else, or no new code.
        """
        if len(self.tokens) != 1 or (fence := self.tokens[0]).type != "fence":
            return 0
        end = len(self.source)
        may_close = not self.unfinished_line.strip(" \t`~")
        if may_close:
            end -= len(self.unfinished_line)
        if fence.meta["closed"] or _lines(fence)[0] >= self._complete_lines or end <= self.start:
            return 0
        if may_close:
            fence.content = fence.content[: fence.content.rfind("\n") + 1]
        return end

    def end_of_sentences(self) -> int:
        """Cut inside a long paragraph: trim its token between sentences, or else words, and return the new end.

        Return 0 if the window holds anything else, or has no such place.
        """
        types = [token.type for token in self.tokens]
        # A paragraph that starts with a pipe may be a table whose second line is beyond the window.
        if types not in (_PARAGRAPH, _PARAGRAPH[1:]) or self.source.startswith("|"):
            return 0
        half = len(self.source) // 2
        text = mask_code_and_formulas(self.source)
        ends: list[int] = []  # the best first: the last gaps between sentences, then the last between words
        for gap in (_SENTENCE_GAP, _WORD_GAP):
            ends += [match.end() for match in gap.finditer(text, half)][:-20:-1]
        if not ends:
            return 0
        end = next((end for end in ends if _balanced(text[:end])), ends[0])
        self.tokens[-2].content = self.source[:end].lstrip(" \t\n")
        return end


def context_of(opener: Token, source: str) -> str:
    """Return the part of an open block that the parser needs to continue it: a table's header or a fence's opening."""
    if opener.type == "table_open":
        return source[: source.index("\n", source.index("\n") + 1) + 1]
    if opener.type == "fence":
        return source[: source.index("\n") + 1] + ("" if source.endswith("\n") else _MID_LINE)
    return ""


def starts_block(token: Token) -> bool:
    """Tell whether the token starts a new top-level block."""
    return not token.level and token.nesting >= 0 and "resumed" not in token.meta


def _balanced(text: str) -> bool:
    """Guess whether the text ends outside any link, code span, emphasis or tag."""
    pairs = [("[", "]"), *((f"<{name}>", f"</{name}>") for name in TAG_NAMES)]
    are_closed = all(text.count(opener) == text.count(closer) for opener, closer in pairs)
    return are_closed and not any(text.count(mark) % 2 for mark in ("`", "*", "**", "~~"))


def _lines(token: Token) -> list[int]:
    assert token.map
    return token.map
