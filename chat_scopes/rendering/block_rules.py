"""The block rules that we add to markdown-it or narrow: tables, footnotes, quotes, lists and displayed formulas."""

import re

from markdown_it.rules_block import StateBlock, blockquote, list_block
from markdown_it.token import Token

from .formulas import find_formulas
from .markers import FOOTNOTE_DEFINITION, MORE_THAN
from .table_cells import column_alignments, split_row

STEPS_PER_CELL = 3

_UNDERLINE = re.compile(r"(?:-+|=+)[ \t]*")  # makes a heading of the paragraph above it
_SUM_LINE = re.compile(r"([-+*] +)?[$€£]?\d[\d.,]* *")  # one line of a sum that is written in a column


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A GitHub table, with cells as tables.py splits them."""
    divider = start + 1
    if divider >= end or not _is_in_block(state, divider) or state.is_code_block(start):
        return False
    if not (alignments := column_alignments(_line(state, start), _line(state, divider))):
        return False
    if silent:
        return True
    parent, state.parentType = state.parentType, "table"
    lines = state.push("table_open", "table", 1).map = [start, end]
    state.push("thead_open", "thead", 1)
    _push_row(state, start, "th", alignments)
    state.push("thead_close", "thead", -1)
    state.push("tbody_open", "tbody", 1)
    line = divider + 1
    # Whatever ends a block quote also ends a table.
    while line < end and _is_in_block(state, line) and not _interrupts(state, line, end, "blockquote"):
        _push_row(state, line, "td", alignments)
        line += 1
    state.push("tbody_close", "tbody", -1)
    state.push("table_close", "table", -1)
    state.line = lines[1] = line
    state.parentType = parent
    return True


def _push_row(state: StateBlock, line: int, tag: str, alignments: list[str]) -> None:
    """One token for a row. With three for each cell, a large table would set off full garbage collections."""
    cells = split_row(_line(state, line), len(alignments))
    row = state.push("row", tag, 0)
    row.map, row.content, row.meta = [line, line + 1], "".join(cells), {"cells": cells, "alignments": alignments}
    state.env["window"].steps += 1 + STEPS_PER_CELL * len(cells)


def quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block quote, unless the line is a comparison such as ">5"."""
    return not MORE_THAN.match(state.src, state.bMarks[start] + state.tShift[start]) and blockquote(
        state, start, end, silent
    )


def list_unless_sum(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A list, unless the line goes on with a sum: "- 20" right below "100" would lose its sign to a bullet."""
    if silent and state.parentType == "paragraph" and state.listIndent < 0:
        above, line = _line(state, start - 1), _line(state, start)
        if _SUM_LINE.fullmatch(above) and (term := _SUM_LINE.fullmatch(line)) and term[1]:
            return False
    return list_block(state, start, end, silent)


def footnote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A paragraph that starts with `[^label]:`, together with any indented paragraphs after it."""
    if state.is_code_block(start) or not (marker := FOOTNOTE_DEFINITION.match(_line(state, start))):
        return False
    if not silent:
        after, _ = _end_of_paragraph(state, start)
        while after < (following := state.skipEmptyLines(after)) < end and state.is_code_block(following):
            after, _ = _end_of_paragraph(state, following)
        opener = _push_paragraph(state, start, after)
        opener.attrs["class"], opener.meta["footnote"] = "footnote", marker[1]
    return True


def paragraph_with_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A paragraph in whose formula a line, such as "- b" or "=", would otherwise start a list or make a heading."""
    if not state.env["window"].may_display_formulas:
        return False
    after, rescued = _end_of_paragraph(state, start)
    if rescued:
        _push_paragraph(state, start, after)
    return rescued


def _end_of_paragraph(state: StateBlock, start: int) -> tuple[int, bool]:
    """Return the line after a paragraph, and whether it went on past a line only because that is inside a formula."""
    parent, state.parentType = state.parentType, "paragraph"
    line, rescued = start + 1, False
    while line < state.lineMax and not state.isEmpty(line):
        continues = state.is_code_block(line) or state.sCount[line] < 0  # indented, or a quote's line without its ">"
        if not continues and (
            _interrupts(state, line, state.lineMax, "paragraph") or _UNDERLINE.fullmatch(_line(state, line))
        ):
            if not (_is_in_block(state, line) and _is_in_formula(state, start, line)):
                break
            rescued = True
        line += 1
    state.parentType = parent
    return line, rescued


def _is_in_formula(state: StateBlock, start: int, line: int) -> bool:
    text = state.getLines(start, line + 1, state.blkIndent, False)
    state.env["window"].steps += line - start + len(text) // 64
    line_break = text.rfind("\n")
    return any(
        formula.display and formula.start < line_break < formula.start + len(formula.source.rstrip())
        for formula in find_formulas(text)
    )


def _push_paragraph(state: StateBlock, start: int, after: int) -> Token:
    opener = state.push("paragraph_open", "p", 1)
    opener.map = [start, after]
    state.push("inline", "", 0).content = state.getLines(start, after, state.blkIndent, False).strip()
    state.push("paragraph_close", "p", -1)
    state.line = after
    return opener


def _line(state: StateBlock, line: int) -> str:
    """Return a line without its indentation, or the markers of the quotes and lists around it."""
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _is_in_block(state: StateBlock, line: int) -> bool:
    """Tell whether a line has text, and is indented neither less than the enclosing list item nor as far as code."""
    return not state.isEmpty(line) and state.sCount[line] >= state.blkIndent and not state.is_code_block(line)


def _interrupts(state: StateBlock, line: int, end: int, block: str) -> bool:
    """Tell whether a line starts something that ends this kind of block."""
    return any(rule(state, line, end, True) for rule in state.md.block.ruler.getRules(block))
