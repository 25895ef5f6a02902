"""Tables as text. Every reader writes them the same way: one line of comma-separated values for each row."""

import csv
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from io import StringIO
from typing import Any

EXCEL_DIGITS = 15

# Parts of a number format. A unit is a currency in brackets, as in [$€-407], a sign, or a word in quotes.
_LITERAL = re.compile(r'"[^"]*"|\\.')
_PADDING_OR_LOCALE = re.compile(r"[_*].|\[\$-[^\]]*\]")
_UNIT = re.compile(r'\[\$([^\]-]+)|[$€£¥₹₩₽%]|" ?([^\W\d_]+)"')


def rows(table: Iterable[Iterable[str]]) -> Iterator[str]:
    """Empty rows, and the empty cells at a row's end, are left out."""
    for row in table:
        cells = list(row)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            line = StringIO()
            csv.writer(line).writerow(cells)
            yield line.getvalue().removesuffix("\r\n")


def sheet(name: str, table: Iterable[Iterable[str]], *, hidden: bool) -> Iterator[str]:
    yield f"[{'Hidden sheet' if hidden else 'Sheet'}: {name}]"
    yield from rows(table)


def cell_text(value: Any, number_format: str | None) -> str:
    """A spreadsheet's value, unrounded. Formats that change its meaning apply: a percentage, a unit, leading zeros."""
    pattern = (number_format or "").partition(";")[0]  # The rest is for negative numbers and zero.
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if "%" in _LITERAL.sub("", pattern):
            return f"{value * 100:.{EXCEL_DIGITS}g}%"
        case int() | float() if unit := _UNIT.search(_PADDING_OR_LOCALE.sub("", pattern)):
            return f"{value:.{EXCEL_DIGITS}g} {unit[unit.lastindex or 0]}"
        case int() | float() if set(pattern) == {"0"}:
            return f"{value:0{len(pattern)}.{EXCEL_DIGITS}g}"
        case float():
            return f"{value:.{EXCEL_DIGITS}g}"
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value).strip()
