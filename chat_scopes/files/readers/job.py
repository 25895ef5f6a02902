"""What the reading process is given, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .marks import NOT_READ

Cause = Literal[
    "damaged",
    "locked",
    "unknown",
    "archive",
    "outlook",
    "other_office",
    "blank",
    "pixels",
    "pages",
    "unpacked",
    "memory",
]


class Unusable(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(cause)
        self.cause = cause


@dataclass(frozen=True, kw_only=True)
class Facts:
    media_type: str
    # For an image: its upright size, and the type of the copy that a model is sent.
    width: int | None = None
    height: int | None = None
    image_type: str = ""
    # For a PDF that a provider can be sent as it is.
    pages: int | None = None
    # What the text or the images lack of the file, as the name of a notice.
    gap: Literal["", "partly_read", "no_results"] = ""
    guessed_encoding: str = ""


@dataclass(frozen=True, kw_only=True)
class ReaderJob:
    """`folder` holds the file as `original`. A reader adds `text`, or `image`, `thumbnail` and any tiles."""

    folder: str
    language: str  # The user's, such as "de-at".
    max_tiles: int
    max_pixels: int
    max_pages: int
    max_unpacked_bytes: int
    max_memory_bytes: int
    max_seconds: float

    def path(self, form: str = "original") -> Path:
        return Path(self.folder, form)

    def check_pages(self, count: int) -> None:
        if count > self.max_pages:
            raise Unusable("pages")

    def write_text(self, lines: Iterable[str], media_type: str) -> Facts:
        """Write the text as UTF-8, with one kind of line end. A file that has none is refused."""
        is_blank, has_gap, size = True, False, 0
        with self.path("text").open("wb") as text:
            for line in lines:
                is_blank, has_gap = is_blank and not line.strip(), has_gap or NOT_READ in line
                plain = line.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
                size += text.write(plain.encode(errors="replace") + b"\n")
                if size > self.max_unpacked_bytes:
                    raise Unusable("unpacked")
        if is_blank:
            raise Unusable("blank")
        return Facts(media_type=media_type, gap="partly_read" if has_gap else "")
