"""Every sheet of an Excel workbook."""

import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from . import tables
from .job import Facts, Job

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMULA_WITHOUT_RESULT = re.compile(rb"</f>(<v ?/>|<v></v>|</c>)")


def read(job: Job) -> Facts:
    job.write_text(_lines(job))
    return Facts(media_type=MEDIA_TYPE)


def _lines(job: Job) -> Iterator[str]:
    with job.path().open("rb") as file, job.path().open("rb") as again:
        results = load_workbook(file, read_only=True, data_only=True)
        # A workbook that a program wrote has no results for its formulas. Reading those takes a second pass.
        formulas = load_workbook(again, read_only=True) if _lacks_results(job) else None
        for sheet in results.worksheets:
            table = _table(sheet)
            if formulas:
                pairs = zip(table, _table(formulas[sheet.title]), strict=True)
                table = ([result or formula for result, formula in zip(*pair, strict=True)] for pair in pairs)
            yield from tables.sheet(sheet.title, table, hidden=sheet.sheet_state != "visible")


def _table(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a size that is too small, and the rest would be lost.
    for row in sheet.iter_rows():
        # An array formula is an object that has the formula as its `text`.
        yield [tables.cell_text(getattr(cell.value, "text", cell.value), cell.number_format) for cell in row]


def _lacks_results(job: Job) -> bool:
    with ZipFile(job.path()) as archive:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        return any(FORMULA_WITHOUT_RESULT.search(archive.read(name)) for name in sheets)
