"""Writes CSV in which text stays text for a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from decimal import Decimal
from io import StringIO
from typing import Any

# Where a formula could begin. In some countries spreadsheets split lines at semicolons, and so start cells there too.
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@－＋＝＠])""")


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """An apostrophe goes before any text that a spreadsheet would run. Give numbers as numbers, to spare their sign."""
    file = StringIO()
    file.write("\N{BYTE ORDER MARK}")  # Without it, Excel does not read UTF-8.
    csv.writer(file).writerows(map(_cell, row) for row in rows)
    return file.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return FORMULA.sub("'", value) if isinstance(value, str) else value
