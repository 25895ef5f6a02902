"""Writes CSV in which text stays text for a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from decimal import Decimal
from io import StringIO
from typing import Any

# Where a formula could begin. In some countries spreadsheets split lines at semicolons, and so start cells there too.
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@－＋＝＠])""")
# Text that a spreadsheet would turn into a number or a date, such as 0012, 1.10, 12E3, 3/4 or a card's 16 digits.
CONVERTED = re.compile(r"(?i)\s*[$€£(]?[.,]?\d[\d.,]*(e[-+]?\d+)?[%)]?\s*|\d{1,2}[-/]\d{1,4}([-/]\d{1,4})?|true|false")
UNHARMED = re.compile(r"0|[1-9]\d{0,10}")


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """An apostrophe goes before any text that a spreadsheet would run or alter. So give numbers as numbers."""
    file = StringIO()
    file.write("\N{BYTE ORDER MARK}")  # Without it, Excel does not read UTF-8.
    csv.writer(file).writerows(map(_cell, row) for row in rows)
    return file.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if not isinstance(value, str):
        return value
    return f"'{value}" if CONVERTED.fullmatch(value) and not UNHARMED.fullmatch(value) else FORMULA.sub("'", value)
