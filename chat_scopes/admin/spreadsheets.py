"""CSV files in which no cell can become a formula."""

import csv
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.http import HttpResponse

# Where a formula could begin. In some countries spreadsheets split lines at semicolons, and so start cells there too.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@－＋＝＠])""")


def csv_response(name: str, rows: Iterable[Iterable[Any]]) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "X-Content-Type-Options": "nosniff"}
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
    response.write("\N{BYTE ORDER MARK}")  # Without it, Excel does not read UTF-8.
    csv.writer(response).writerows(map(_cell, row) for row in rows)
    return response


def _cell(value: Any) -> Any:
    """An apostrophe makes a spreadsheet show the rest as text."""
    if isinstance(value, Decimal):
        return f"{value:.10f}"
    return _FORMULA.sub("'", value) if isinstance(value, str) else value
