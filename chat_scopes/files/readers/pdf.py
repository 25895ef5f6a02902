"""A PDF's text, page by page. A scan has none, and gets no `text`."""

from pypdfium2 import PdfDocument, PdfiumError, raw

from .job import Facts, Job, Unusable

NO_TEXT = "[This page has no text. It may be a scan.]"
NOT_ENCRYPTED = -1
LINE_END_HYPHEN = "\ufffe"  # PDFium's stand-in for one.


def read(job: Job) -> Facts:
    try:
        document = PdfDocument(job.path())
    except PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unusable("locked" if locked else "damaged") from error
    job.check_pages(len(document))
    document.init_forms()
    pages = [_text(document, index) for index in range(len(document))]
    if any(pages):
        job.write_text(f"[Page {number}]\n{text or NO_TEXT}" for number, text in enumerate(pages, 1))
    # A PDF that only forbids printing or copying opens with no password, but providers refuse it.
    is_plain = raw.FPDF_GetSecurityHandlerRevision(document) == NOT_ENCRYPTED
    return Facts(media_type="application/pdf", pages=len(pages) if is_plain else None)


def _text(document: PdfDocument, index: int) -> str:
    page = document[index]
    if document.formenv:  # What was filled in becomes part of the page once that is flattened and loaded again.
        page.flatten()
        page.close()
        page = document[index]
    text: str = page.get_textpage().get_text_range()
    page.close()
    return text.replace(LINE_END_HYPHEN, "-").strip()
