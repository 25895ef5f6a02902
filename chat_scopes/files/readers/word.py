"""A Word document's text and tables, then its headers, footers, notes and comments.

It walks the document's XML, since python-docx's own `text` leaves out tracked insertions, form fields and text boxes.
"""

from collections.abc import Iterator
from typing import Any

from docx.oxml import parse_xml
from docx.oxml.ns import qn
from docx.package import Package

from . import tables
from .job import PICTURE, Facts, Job

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
OTHER_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")
CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
NOTES = {qn(f"w:{name}") for name in ("footnote", "footnoteReference", "endnote", "endnoteReference")}
# A paragraph's settings, text that was deleted or moved away, and a text box's second copy for older programs.
SKIPPED = {
    *(qn(f"w:{name}") for name in ("pPr", "del", "moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}
TEXTS = {qn("w:t"), qn("m:t")}
PICTURES = {qn("pic:pic"), "{urn:schemas-microsoft-com:vml}imagedata"}
PARAGRAPH, TABLE, ROW, CELL = (qn(f"w:{name}") for name in ("p", "tbl", "tr", "tc"))


def read(job: Job) -> Facts:
    job.write_text(_lines(Package.open(str(job.path()))))
    return Facts(media_type=MEDIA_TYPE)


def _lines(package: Any) -> Iterator[str]:
    yield _text(parse_xml(package.main_document_part.blob)).strip()
    for name in OTHER_PARTS:
        for part in package.iter_parts():
            if part.content_type.endswith(f".{name}+xml") and (text := _text(parse_xml(part.blob)).strip()):
                yield f"[{name.capitalize()}]\n{text}"


def _text(element: Any) -> str:
    tag = element.tag
    if tag in TEXTS:
        return element.text or ""
    if tag in SKIPPED or tag in CHARACTERS:
        return CHARACTERS.get(tag, "")
    if tag in PICTURES:
        return PICTURE
    if tag == TABLE:
        return "\n".join(tables.rows(map(_cells, _nearest(element, ROW)))) + "\n"
    text = "".join(map(_text, element))
    if tag in NOTES and not element.get(qn("w:type")):  # One with a type is the rule above the notes.
        return f"[^{element.get(qn('w:id'))}]{text}"
    if tag == PARAGRAPH:
        is_list_item = element.find(f"{qn('w:pPr')}/{qn('w:numPr')}") is not None
        return f"- {text}\n" if is_list_item else f"{text}\n"
    return text


def _cells(row: Any) -> Iterator[str]:
    """A cell for each column, so that those after a merged one stay under their headings."""
    yield from [""] * _columns(row, "w:trPr", "w:gridBefore", default=0)
    for cell in _nearest(row, CELL):
        yield _text(cell).strip()
        yield from [""] * (_columns(cell, "w:tcPr", "w:gridSpan", default=1) - 1)


def _columns(element: Any, *path: str, default: int) -> int:
    setting = element.find("/".join(map(qn, path)))
    return default if setting is None else int(setting.get(qn("w:val")))


def _nearest(element: Any, tag: str) -> Iterator[Any]:
    """Rows and cells may be wrapped in form fields. Those of a nested table are not included."""
    for child in element:
        yield from [child] if child.tag == tag else _nearest(child, tag)
