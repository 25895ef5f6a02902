"""Tables as text. Every reader writes them the same way: one line of comma-separated values for each row."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from itertools import groupby

NO_FILL = ("", "FFFFFF")


def rows(table: Iterable[Iterable[str]]) -> Iterator[str]:
    return filter(None, map(line, table))


def line(row: Iterable[str]) -> str:
    """The empty cells at the end are left out."""
    cells = list(row)
    while cells and not cells[-1]:
        cells.pop()
    csv.writer(text := StringIO()).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def sheet_title(name: str, *, hidden: bool) -> str:
    return f"[{'Hidden sheet' if hidden else 'Sheet'}: {name}]"


def sheet_row(number: int, cells: list[str], fills: Mapping[int, str], *, hidden: bool) -> Iterator[str]:
    """A row after its number, which formulas and people refer to. `fills` has colours by the index of the column."""
    if not (text := line(cells)):
        return
    notes = ["hidden"] if hidden else []
    for colour, group in groupby(range(len(cells) if fills else 0), lambda index: fills.get(index, "")):
        if colour not in NO_FILL:
            first, *rest = group
            notes.append(f"fill {colour} in {columns(first, max(rest, default=first))}")
    yield f"{number} ({'; '.join(notes)}): {text}" if notes else f"{number}: {text}"


def column(index: int) -> str:
    """The letters of a column, where A is 0."""
    return (column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def columns(first: int, last: int) -> str:
    return column(first) if first == last else f"{column(first)}:{column(last)}"


def listed(what: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return [f"[{what}: {text}]"] if text else []
