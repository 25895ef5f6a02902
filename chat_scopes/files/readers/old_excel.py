"""Every sheet of a workbook in Excel's format before 2007, which banks and older systems still export."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from typing import Any

import xlrd
from xlrd import compdoc

from . import grids, marks
from .cell_formats import cell_text, stored_number_text
from .job import Facts, ReaderJob, Unusable

# The records that xlrd passes over: the starts of a sheet, of any drawn object and of a conditional format.
BEGINNING, OBJECT, CONDITIONAL_FORMAT = 0x0809, 0x005D, 0x01B0
FORMULA, CALCULATED_BY = 0x0006, 0x01C1
WORKSHEET, CHART_SHEET = b"\x10\x00", b"\x20\x00"
STAND_INS = (bytes(8), b"\x03\0\0\0\0\0\xff\xff")  # As a formula's result: 0, and an empty text.
CALCULATE_ON_LOAD = 0x02  # One of a formula's flags.
NO_RESULT = "[A formula that was saved without its result]"
NOT_DRAWINGS = (b"\x19\x00", b"\x14\x00")  # A comment and a filter's button.
SCRIPTS = {1: ["sup"], 2: ["sub"]}
SOLID, BOLD = 1, 700

Place = tuple[int, int]  # A row and a column.


def read(job: ReaderJob) -> Facts:
    data = job.path().read_bytes()
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        raise Unusable("locked" if "encrypted" in str(error) else "damaged") from error
    stream = workbook_in(data)
    unread = list(map(marks.unread, dict.fromkeys(_passed_over(stream))))
    if not (unread or any(sheet.nrows for sheet in book.sheets())):
        raise Unusable("blank")
    missing = _without_results(stream)
    lines = [line for index, sheet in enumerate(book.sheets()) for line in _sheet(sheet, missing.get(index, set()))]
    facts = job.write_text([*lines, *unread], "application/vnd.ms-excel")
    return replace(facts, gap="no_results") if missing else facts


def workbook_in(data: bytes) -> bytes:
    """The records of the file's own workbook, or none."""
    file = compdoc.CompDoc(data, logfile=StringIO())
    return file.get_named_stream("Workbook") or file.get_named_stream("Book") or b""


def _records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start + 4 <= len(stream):
        record, size = struct.unpack_from("<HH", stream, start)
        yield record, stream[start + 4 : start + 4 + size]
        start += 4 + size


def _passed_over(stream: bytes) -> Iterator[str]:
    for record, data in _records(stream):
        if record == CONDITIONAL_FORMAT:
            yield "A conditional format"
        elif record == BEGINNING and data[2:4] == CHART_SHEET:
            yield "A chart"
        elif record == OBJECT and data[4:6] not in NOT_DRAWINGS:
            yield "A text box, a picture or another object"


def _without_results(stream: bytes) -> dict[int, set[Place]]:
    """The formulas of each sheet that have a stand-in for a result, from a program that cannot calculate.

    A true result may be the same value. So the formula must ask to be calculated, or else nothing may show that the
    workbook ever was: neither another result, nor the version that Excel records.
    """
    found: list[tuple[int, bytes]] = []
    sheet, was_calculated = -1, False
    for record, data in _records(stream):
        if record == BEGINNING and data[2:4] == WORKSHEET:
            sheet += 1
        elif record == FORMULA and data[6:14] in STAND_INS:
            found.append((sheet, data))
        elif record in (FORMULA, CALCULATED_BY):
            was_calculated = True
    formulas: dict[int, set[Place]] = {}
    for sheet, data in found:
        if data[14] & CALCULATE_ON_LOAD or not was_calculated:
            formulas.setdefault(sheet, set()).add(struct.unpack_from("<HH", data))
    return formulas


def _sheet(sheet: Any, without_results: set[Place]) -> Iterator[str]:
    yield grids.sheet_title(sheet.name, hidden=bool(sheet.visibility))
    yield from grids.listed("Hidden columns", (grids.column(x) for x, info in sheet.colinfo_map.items() if info.hidden))
    merged = (f"{_name(top, left)}:{_name(end - 1, right - 1)}" for top, end, left, right in sheet.merged_cells)
    yield from grids.listed("Merged cells", merged)
    yield from grids.sheet_rows(_rows(sheet, without_results))
    for link in sheet.hyperlink_list:
        yield grids.link(_name(link.frowx, link.fcolx), link.url_or_path, link.textmark)
    for (y, x), note in sheet.cell_note_map.items():
        yield f"[Comment on {_name(y, x)}: {note.text}]"


def _rows(sheet: Any, without_results: set[Place]) -> Iterator[grids.Row]:
    looks = [_look(sheet.book, style) for style in sheet.book.xf_list]
    for y, row in enumerate(sheet.get_rows()):
        texts = [NO_RESULT if (y, x) in without_results else _shown(sheet, y, x) for x in range(len(row))]
        hidden = y in sheet.rowinfo_map and bool(sheet.rowinfo_map[y].hidden)
        yield texts, {x: looks[cell.xf_index] for x, cell in enumerate(row) if looks[cell.xf_index]}, hidden


def _name(y: int, x: int) -> str:
    return f"{grids.column(x)}{y + 1}"


def _shown(sheet: Any, y: int, x: int) -> str:
    """A cell's text, with its raised, lowered, coloured and struck parts marked."""
    book, cell = sheet.book, sheet.cell(y, x)
    runs = [(0, book.xf_list[cell.xf_index].font_index), *sheet.rich_text_runlist_map.get((y, x), [])]
    text, shown = cell.value if runs[1:] else _value(book, cell), ""
    for (start, font_index), (end, _next) in zip(runs, [*runs[1:], (None, None)], strict=True):
        font = book.font_list[font_index]
        colour = bytes(book.colour_map.get(font.colour_index) or ()).hex()
        tags = [*SCRIPTS.get(font.escapement, []), *marks.colour_tags(colour)]
        piece = marks.tagged(marks.in_font(text[start:end], font.name), *tags)
        shown += f"~~{piece}~~" if piece and font.struck_out else piece
    return shown


def _value(book: Any, cell: Any) -> str:
    value, number_format = cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str
    if cell.ctype == xlrd.XL_CELL_DATE:  # xlrd has no text for the date formats of East Asia.
        return stored_number_text(value, number_format or "d", is_1904=bool(book.datemode))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code[value]
    return cell_text(value, number_format)


def _look(book: Any, style: Any) -> str:
    fill, font = style.background, book.font_list[style.font_index]
    colour = book.colour_map.get(fill.pattern_colour_index) if fill.fill_pattern == SOLID else None
    return grids.look(
        bytes(colour or ()).hex().upper(),
        bold=font.weight >= BOLD,
        italic=font.italic,
        underlined=font.underline_type,
        indent=style.alignment.indent_level,
    )
