"""Every sheet of a workbook in Excel's format before 2007, which banks and older systems still export."""

from collections.abc import Iterator
from typing import Any

import xlrd

from . import tables
from .job import Facts, Job, Unusable


def read(job: Job) -> Facts:
    try:
        book = xlrd.open_workbook(job.path(), formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        raise Unusable("locked" if "encrypted" in str(error) else "damaged") from error
    job.write_text(_lines(book))
    return Facts(media_type="application/vnd.ms-excel")


def _lines(book: Any) -> Iterator[str]:
    for sheet in book.sheets():
        table = ([_text(book, cell) for cell in row] for row in sheet.get_rows())
        yield from tables.sheet(sheet.name, table, hidden=bool(sheet.visibility))


def _text(book: Any, cell: Any) -> str:
    value = cell.value
    if cell.ctype == xlrd.XL_CELL_DATE:
        moment = xlrd.xldate_as_datetime(value, book.datemode)
        value = moment.time() if value < 1 else moment
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code[value]
    return tables.cell_text(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str)
