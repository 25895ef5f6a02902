"""Runs the readers in the test's own process, which is much quicker than an upload, and edits Office files."""

from io import BytesIO
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from zipfile import ZipFile

from chat_scopes.files.readers import formats
from chat_scopes.files.readers.job import ReaderJob

PICTURE = "[A picture, which was not read]"
LIMITS = {"max_pixels": 10**8, "max_pages": 99, "max_unpacked_bytes": 10**8, "max_memory_bytes": 0, "max_seconds": 0}


def read(data, language="en", max_tiles=16):
    """The reader's facts, with the `text` and the other `forms` that it made."""
    with TemporaryDirectory() as folder:
        job = ReaderJob(folder=folder, language=language, max_tiles=max_tiles, **LIMITS)
        job.path().write_bytes(data)
        facts = formats.read(job)
        forms = {path.name: path.read_bytes() for path in job.path().parent.iterdir()}
    text = forms.get("text", b"").decode().removesuffix("\n")
    return SimpleNamespace(**vars(facts), forms=forms, text=text, lines=text.splitlines())


def edited(data, edit=lambda name, part: part, added=()):
    """An Office file with each part passed through `edit`, which may drop it, and with these parts added."""
    with ZipFile(BytesIO(data)) as source, ZipFile(result := BytesIO(), "w") as target:
        for name in source.namelist():
            if (part := edit(name, source.read(name))) is not None:
                target.writestr(name, part)
        for name, part in dict(added).items():
            target.writestr(name, part)
    return result.getvalue()


def strict(name, part):
    for area in (b"wordprocessingml", b"spreadsheetml", b"presentationml", b"drawingml", b"officeDocument"):
        part = part.replace(b"schemas.openxmlformats.org/%b/2006/" % area, b"purl.oclc.org/ooxml/%b/" % area)
    return part


def without_media(name, part):
    return None if "/media/" in name or "thumbnail" in name else part
