"""The block structure of a stretch of source, and the places where it can be cut."""

import re

from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from .inline import Dialect
from .steps import OverBudget

MAX_STEPS = 5000
MAX_DEPTH = 32  # a quote is one level and a list two
MAX_COLUMNS = 200

# Once an unfinished line holds a letter, more text cannot change what kind of line it is, unless it opens a fence.
_DECIDED = re.compile(r"(?![^`]*+```).*?[^\W\d_]")
_MARKER = re.compile(r" *[-+*\d]")
_SENTENCE = re.compile(r"(?:[.!?][ \n]|[。！？])(?=[^\W\d_])")
_WORD = re.compile(r"[ \n，、](?=[^\W\d_])")
_LEVELS = {"list_item_open": 1, "tr_open": 2}
_PARAGRAPH = ["paragraph_open", "inline", "paragraph_close"]
_MID_LINE = "x"  # stands for the consumed start of a line of code


def _count(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Match nothing. As the first rule of every chain it sees each look at a line, so it keeps the count."""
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
        if not silent and not state.level:  # lets the blocks before this one be kept
            state.push("over_budget", "", 0).map = [line, line + 1]
        raise OverBudget
    return False


_markdown = Dialect("js-default", {"inline_definitions": True})
_rules = _markdown.block.ruler
_rules.before("table", "count", _count, {"alt": ["paragraph", "reference", "blockquote", "list"]})
# A table gives way to a list, as on GitHub. An item then reads the same with and without the items before it.
_rules.disable(["table", "html_block"])
_rules.after("list", "late_table", table, {"alt": ["paragraph", "reference"]})


class Window:
    """The first `size` characters of `text`, parsed after `context`. `tokens` begin at the offset `start`."""

    def __init__(self, context: str, text: str, size: int, *, final: bool) -> None:
        self.source = context + text[:size]
        self.start = len(context)
        self.final = final
        self.tokens: list[Token] = []
        self.steps = 0
        self.reached = 0
        self.over_budget = False
        self._complete_lines = self.source.count("\n")
        self._unfinished = self.source[self.source.rfind("\n") + 1 :]
        try:
            self._parse()
        except OverBudget:
            self.over_budget = True
        self.steps += len(self.tokens)
        if "```" in self.source or "~~~" in self.source:
            self._mark_closed_fences()

    def _parse(self) -> None:
        count = self.source.count
        # Lines, quote marks and indentation are read before any rule sees them.
        self.steps = 10 + (self._complete_lines + count(">")) // 2 + (count("  ") + count("\t")) // 8
        if self.steps > MAX_STEPS:
            self.reached = len(self.source)
            raise OverBudget
        state = StateBlock(self.source, _markdown, {"window": self}, self.tokens)
        self._line_ends = state.eMarks
        _markdown.block.tokenize(state, 0, state.lineMax)

    def _mark_closed_fences(self) -> None:
        for token in self.tokens:
            if token.type == "fence":
                first, after = _lines(token)
                inside = token.content.count("\n") + (token.content[-1:] not in ("", "\n"))
                token.meta["closed"] = after - first == inside + 2 and (self.final or after <= self._complete_lines)

    def resume(self, tag: str) -> None:
        """Drop what repeats the start of a block that an earlier window left open."""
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
        line = _lines(token)[0]
        return self._line_ends[line - 1] + 1 if line else 0

    def follows_blank(self, token: Token) -> bool:
        end = self.offset(token) - 1
        return end >= 0 and not self.source[self.source.rfind("\n", 0, end) + 1 : end].strip(" \t")

    def cuts(self) -> list[int]:
        """Return the index of each token that starts a block, an item or a row, whatever text is added."""
        # An undecided line may yet turn the one before it into a table's header, or stop doing so.
        decided = self.final or not self._unfinished or _DECIDED.match(self._unfinished)
        last = self._complete_lines - (0 if decided else 2)
        cuts, line, reference = [], -1, False
        for index, token in enumerate(self.tokens):
            if token.nesting >= 0 and token.level == _LEVELS.get(token.type, 0):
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
        """Tell whether a blank line ends the block before this token, which cannot become that list's next item."""
        token = self.tokens[index]
        may_join = self.tokens[index - 1].tag in ("ul", "ol") and _MARKER.match(self.source, self.offset(token))
        return not token.level and self.follows_blank(token) and not may_join

    def end_of_code(self) -> int:
        """If all that is left is an unclosed fence, trim it to the code that is certain and return its end; or 0."""
        if len(self.tokens) != 1 or (fence := self.tokens[0]).type != "fence":
            return 0
        end = len(self.source)
        may_close = not self._unfinished.strip(" \t`~")
        if may_close:
            end -= len(self._unfinished)
        if fence.meta["closed"] or _lines(fence)[0] >= self._complete_lines or end <= self.start:
            return 0
        if may_close:
            fence.content = fence.content[: fence.content.rfind("\n") + 1]
        return end

    def end_of_sentences(self) -> int:
        """If the window is one paragraph, trim it between sentences or words and return its end; or 0."""
        types = [token.type for token in self.tokens]
        # What starts with a pipe is a table once its second line is in view.
        if types not in (_PARAGRAPH, _PARAGRAPH[1:]) or self.source.startswith("|"):
            return 0
        half = len(self.source) // 2
        ends = [match.end() for gap in (_SENTENCE, _WORD) for match in [*gap.finditer(self.source, half)][:-20:-1]]
        if not ends:
            return 0
        end = next((end for end in ends if _balanced(self.source[:end])), ends[0])
        self.tokens[-2].content = self.source[:end].lstrip(" \t\n")
        return end


def context_of(opener: Token, source: str) -> str:
    """Return what the parser must read again to go on with a block whose source so far is this."""
    if opener.type == "table_open":
        return source[: source.index("\n", source.index("\n") + 1) + 1]
    if opener.type == "fence":
        return source[: source.index("\n") + 1] + ("" if source.endswith("\n") else _MID_LINE)
    return ""


def starts_block(token: Token) -> bool:
    return not token.level and token.nesting >= 0 and "resumed" not in token.meta


def _balanced(text: str) -> bool:
    return text.count("[") == text.count("]") and not any(text.count(mark) % 2 for mark in ("`", "*", "**", "~~"))


def _lines(token: Token) -> list[int]:
    assert token.map
    return token.map
