"""A PDF's text, page by page, with what people have filled in or written on it. A bare scan gets no `text`."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from pypdfium2 import PdfDocument, PdfiumError, raw

from . import marks
from .job import Facts, ReaderJob, Unusable

MEDIA_TYPE = "application/pdf"
NO_TEXT = marks.unread("A page without text, perhaps a scan")
NOT_ENCRYPTED = -1
LINE_END_HYPHEN = "\ufffe"  # PDFium's stand-in for one.
HAS_PICTURES = re.compile(rb"/Subtype\s*/Image")  # Looking at each page's objects is slow, and most PDFs have none.
MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "Underlined",
    raw.FPDF_ANNOT_SQUIGGLY: "Underlined",
    raw.FPDF_ANNOT_STRIKEOUT: "Struck out",
}
NOTES = (raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_CARET)


def read(job: ReaderJob) -> Facts:
    try:
        document = PdfDocument(job.path())
    except PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unusable("locked" if locked else "damaged") from error
    with closing(document):
        return _read(job, document)


def _read(job: ReaderJob, document: PdfDocument) -> Facts:
    job.check_pages(len(document))
    document.init_forms()
    has_pictures = bool(HAS_PICTURES.search(job.path().read_bytes()))
    pages = [_page(document, index, has_pictures=has_pictures) for index in range(len(document))]
    facts = Facts(media_type=MEDIA_TYPE)
    attached = [marks.unread("An attached file")] * document.count_attachments()
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:  # Its pages only ask for Adobe's program.
        attached.append(marks.unread("A form that only Adobe's programs can show"))
    if any(page != NO_TEXT for page in pages):
        facts = job.write_text([*(f"[Page {n}]\n{page}" for n, page in enumerate(pages, 1)), *attached], MEDIA_TYPE)
    # A PDF that only forbids printing or copying opens with no password, but providers refuse it.
    is_plain = raw.FPDF_GetSecurityHandlerRevision(document) == NOT_ENCRYPTED
    return replace(facts, pages=len(pages) if is_plain else None)


def _page(document: PdfDocument, index: int, *, has_pictures: bool) -> str:
    page, notes = document[index], list[str]()
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        notes += _annotation(document, page, annotation)
        raw.FPDFPage_CloseAnnot(annotation)
    if document.formenv:  # What was filled in becomes part of the page once that is flattened and loaded again.
        page.flatten()
        page.close()
        page = document[index]
    text = page.get_textpage().get_text_range().replace(LINE_END_HYPHEN, "-").strip()
    if text and has_pictures and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
        notes.append(marks.picture())
    page.close()
    return "\n".join([text or NO_TEXT, *notes])


def _annotation(document: PdfDocument, page: Any, annotation: Any) -> Iterator[str]:
    kind, form = raw.FPDFAnnot_GetSubtype(annotation), document.formenv
    if kind == raw.FPDF_ANNOT_WIDGET:
        field = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else None
        if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
            choice = _string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation)
            yield f"[Field {name}: {marks.BOXES[bool(raw.FPDFAnnot_IsChecked(form, annotation))]} {choice}]"
        elif form and (value := _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)):
            yield f"[Field {_string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {value}]"
    elif kind == raw.FPDF_ANNOT_LINK:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0))
        if raw.FPDFAction_GetURIPath(document, action, address, len(address)):
            yield f"[Link: {address.value.decode(errors='replace')}]"
    elif kind != raw.FPDF_ANNOT_POPUP:  # A pop-up repeats its note.
        if kind in MARKUP:
            yield f"[{MARKUP[kind]}: {_text_under(page, annotation)}]"
        elif kind not in NOTES:
            yield marks.unread("A stamp or a drawing")
        if note := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
            yield f"[Note: {note}]"


def _text_under(page: Any, annotation: Any) -> str:
    """Marked text has a box on each of its lines."""
    text, box, pieces = page.get_textpage(), raw.FS_QUADPOINTSF(), []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, box)
        across, up = (box.x1, box.x2, box.x3, box.x4), (box.y1, box.y2, box.y3, box.y4)
        pieces.append(text.get_text_bounded(min(across), min(up), max(across), max(up)).strip())
    return " ".join(pieces)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16. Without a buffer, they give its size."""
    buffer = ctypes.create_string_buffer(getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
