"""Tables as text. Every reader writes them the same way: one line of comma-separated values for each row."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from types import SimpleNamespace

NO_FILL = ("", "FFFFFF")
_CSV = csv.writer(SimpleNamespace(write=str))  # With no file behind it, it returns each line.

Row = tuple[list[str], Mapping[int, str], bool]  # The cells, their looks by column index, and whether it is hidden.


def rows(table: Iterable[Iterable[str]]) -> Iterator[str]:
    return filter(None, map(line, table))


def line(row: Iterable[str]) -> str:
    """The empty cells at the end are left out."""
    cells = list(row)
    while cells and not cells[-1]:
        cells.pop()
    return str(_CSV.writerow(cells)).removesuffix("\r\n")


def sheet_title(name: str, *, hidden: bool) -> str:
    return f"[{'Hidden sheet' if hidden else 'Sheet'}: {name}]"


def look(fill: str, *, bold: bool, italic: bool, underlined: bool, indent: int) -> str:
    """What a cell's style may say: a status, a total, or its level in a list of accounts."""
    looks = {f"fill {fill}": fill not in NO_FILL, "bold": bold, "italic": italic, "underlined": underlined}
    return " ".join(name for name, is_on in (looks | {f"indent {indent}": bool(indent)}).items() if is_on)


def sheet_rows(sheet: Iterable[Row]) -> Iterator[str]:
    """Each row after its number, which formulas and people refer to. Empty rows with the same fills share a line."""
    described = ((number, _notes(looks, hidden), line(cells)) for number, (cells, looks, hidden) in enumerate(sheet, 1))
    for (notes, text), alike in groupby(described, lambda row: row[1:]):
        numbers = [row[0] for row in alike]
        if text:
            yield from (f"{number}{notes}: {text}" for number in numbers)
        elif "fill" in notes:
            yield f"{numbers[0]}-{numbers[-1]}{notes}:" if numbers[1:] else f"{numbers[0]}{notes}:"


def _notes(looks: Mapping[int, str], hidden: bool) -> str:
    if not (looks or hidden):
        return ""
    notes = ["hidden"] if hidden else []
    for shared, group in groupby(range(max(looks, default=-1) + 1), looks.get):
        if shared:
            first, *rest = group
            notes.append(f"{shared} in {columns(first, max(rest, default=first))}")
    return f" ({'; '.join(notes)})"


def column(index: int) -> str:
    """The letters of a column, where A is 0."""
    return (column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def columns(first: int, last: int) -> str:
    return column(first) if first == last else f"{column(first)}:{column(last)}"


def link(cell: str, address: str | bytes | None, place: str | None) -> str:
    """Excel stores what follows a # apart from the address."""
    return f"[Link in {cell}: {'#'.join(str(each) for each in (address, place) if each)}]"


def listed(what: str, items: Iterable[str]) -> list[str]:
    text = ", ".join(items)
    return [f"[{what}: {text}]"] if text else []
