"""Chooses a reader by a file's content, never by its name. Only the chosen reader's library is imported."""

import re
from importlib import import_module
from zipfile import ZipFile

from .job import Facts, ReaderJob, Unusable

HEAD_BYTES = 1024
IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|....ftyp(hei[cxms]|hev[cx]|mif1|msf1|avif)"
    rb"|BM.{12}[\x0c-\x7c]\0\0\0|II[*+]\0|MM\0[*+]",
    re.DOTALL,
)
PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")
RTF = rb"{\rtf"
ZIP = b"PK\x03\x04"
# The container of Office's formats before 2007, and of any Office file that has a password.
COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
OFFICE_FOLDERS = {"word/": "word", "xl/": "excel", "ppt/": "powerpoint"}
OTHER_OFFICE = ("content.xml", "xl/workbook.bin", "Index/Document.iwa")  # Of OpenDocument, .xlsb and Apple's iWork.
PACKAGED = ("mimetype", "[Content_Types].xml")  # These mark a ZIP file as one document, such as an e-book.
ARCHIVE = re.compile(rb"\x1f\x8b\x08|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][0 ][0\0]", re.DOTALL)


def read(job: ReaderJob) -> Facts:
    facts: Facts = import_module(f".{_reader(job)}", __package__).read(job)
    return facts


def _reader(job: ReaderJob) -> str:
    with job.path().open("rb") as file:
        head = file.read(HEAD_BYTES)
    if IMAGE.match(head):
        return "image"
    if PDF.match(head):
        return "pdf"
    if ARCHIVE.match(head):
        raise Unusable("archive")
    if head.startswith(RTF):
        return "rtf"
    if head.startswith(ZIP):
        return _zip_reader(job)
    return _compound_reader(job) if head.startswith(COMPOUND) else "plain_text"


def _zip_reader(job: ReaderJob) -> str:
    with ZipFile(job.path()) as archive:
        members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise Unusable("locked")
    if any(member.filename in OTHER_OFFICE for member in members):
        raise Unusable("other_office")
    for folder, reader in OFFICE_FOLDERS.items():
        if any(member.filename.startswith(folder) and member.filename.endswith(".xml") for member in members):
            # `zipfile` never unpacks more of a member than the size that it declares.
            if sum(member.file_size for member in members) > job.max_unpacked_bytes:
                raise Unusable("unpacked")
            return reader
    raise Unusable("unknown" if any(member.filename in PACKAGED for member in members) else "archive")


def _compound_reader(job: ReaderJob) -> str:
    data = job.path().read_bytes()

    def has_stream(*names: str) -> bool:
        return any(f"{name}\0".encode("utf-16-le") in data for name in names)

    if has_stream("Workbook", "Book"):
        from . import old_excel

        if old_excel.workbook_in(data):  # Otherwise the name is that of something embedded in another kind of file.
            return "old_excel"
    if has_stream("__properties_version1.0"):
        raise Unusable("outlook")
    if has_stream("EncryptedPackage"):
        raise Unusable("locked")
    if has_stream("WordDocument", "PowerPoint Document"):
        raise Unusable("other_office")
    raise Unusable("unknown")
