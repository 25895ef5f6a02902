"""Splits a table's lines into cells, for both renderers. Both libraries would drop what is past the last column."""

import re

from .formulas import find_formulas, mask_code_and_formulas

_DIVIDER = re.compile(r"(?!- )(?=..)\|?[ \t]*+:?-++:?[ \t]*+(?:\|[ \t]*+:?-++:?[ \t]*+)*+\|?")
_ALIGNMENTS = {(True, True): "center", (True, False): "left", (False, True): "right", (False, False): ""}
_PIPE = re.compile(r"(?<!\\)\|")


def column_alignments(header: str, divider: str) -> list[str]:
    """Return "left", "center", "right" or "" for each column. Return no columns if these lines start no table."""
    if "|" not in header or not _DIVIDER.fullmatch(divider := divider.strip(" \t")):
        return []
    columns = [column.strip() for column in divider.strip("|").split("|")]
    if len(_cell_spans(header.strip(), len(columns))) != len(columns):
        return []
    return [_ALIGNMENTS[column[0] == ":", column[-1] == ":"] for column in columns]


def split_row(line: str, columns: int) -> list[str]:
    """Return the Markdown of exactly `columns` cells. Surplus cells stay in the last one, with their pipes."""
    line = line.strip()
    spans = _cell_spans(line, columns)
    if len(spans) > columns:
        spans[columns - 1 :] = [(spans[columns - 1][0], spans[-1][1])]
    cells = [_unescape_pipes(line[start:end].strip()) for start, end in spans]
    return cells + [""] * (columns - len(cells))


def _cell_spans(line: str, columns: int) -> list[tuple[int, int]]:
    """Split at every pipe, as GitHub does. If that gives too many cells, pipes in code and formulas are content."""
    spans = _between_pipes(line)
    return spans if len(spans) <= columns else _between_pipes(mask_code_and_formulas(line))


def _between_pipes(line: str) -> list[tuple[int, int]]:
    pipes = [match.start() for match in _PIPE.finditer(line)]
    spans = zip([0, *(pipe + 1 for pipe in pipes)], [*pipes, len(line)], strict=True)
    return [(start, end) for start, end in spans if end > 0 and start < len(line)]  # outer pipes are only a border


def _unescape_pipes(cell: str) -> str:
    r"""Turn `\|` into a pipe, except for pairs of them in a formula, where they are LaTeX's double bars."""
    if r"\|" not in cell:
        return cell
    parts, position = [], 0
    for formula in find_formulas(cell):
        if formula.source.count(r"\|") % 2 == 0:
            parts += [cell[position : formula.start].replace(r"\|", "|"), formula.source]
            position = formula.end
    return "".join(parts) + cell[position:].replace(r"\|", "|")
