"""A file that an agent gives the user, one that the user has attached, and the notice if a model saw only part."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, Literal

from django.utils.translation import gettext_lazy as _

from chat_scopes.values.storage_threads import in_storage
from chat_scopes.values.text import storable

# What is stored of a file: its own bytes, and then its text, or an image for models and a thumbnail. A long text also
# has its "start", and a long image its tiles. A piece of a backend's state has only the form "state".
Form = str
TILES = tuple(f"tile{number}" for number in range(1, 17))
FORMS = ("original", "text", "start", "image", "thumbnail", "state", *TILES)
# What the user is told of a prompt's file that the model did not get whole.
FileNotice = Literal["not_seen", "shortened", "no_text", "partly_read", "no_results", "guessed_encoding", "bare_text"]

MAX_NAME = 255
PIECE_BYTES = 256 * 1024
PDF = "application/pdf"
# Control characters, and the marks that reverse the direction of text, with which a name can fake its extension.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_TAG = re.compile("<(?=/?attachment)", re.IGNORECASE)
NOTICES = {
    "not_seen": _("The model could not see “%(name)s”."),
    "shortened": _("“%(name)s” is long, so the model was given only its start."),
    "no_text": _("“%(name)s” has no text, and the model could not see its pages. It may be a scan."),
    "partly_read": _("The model did not get all of “%(name)s”. Pictures, objects or pages in it could not be read."),
    "bare_text": _("The model got only the text of “%(name)s”, without its layout, or raised and struck letters."),
    "no_results": _("“%(name)s” has formulas without results. To add them, open it in Excel and save it."),
    "guessed_encoding": _(
        "“%(name)s” was read as %(encoding)s, which is a guess. If letters are wrong, save it as UTF-8."
    ),
}


@dataclass(frozen=True, kw_only=True)
class File:
    """Return it from a tool, or yield it, to give the user a file. Without `media_type`, the name decides."""

    name: str
    data: bytes = field(repr=False)
    media_type: str | None = None

    def __post_init__(self) -> None:
        data: object = self.data
        if isinstance(data, str):
            data = storable(data).encode()
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"data is bytes or a string, not {type(data).__name__}")
        if self.media_type and not re.fullmatch(r"[\w.+-]{1,20}/[\w.+-]{1,79}", self.media_type, re.ASCII):
            raise ValueError(f"media_type is such as 'text/csv', not {self.media_type!r}")
        object.__setattr__(self, "data", bytes(data))


@dataclass(frozen=True, kw_only=True)
class Stored:
    """What the storage holds of an attachment."""

    open: Callable[[Form], IO[bytes]]
    sizes: Mapping[str, int]  # In bytes, by form.
    image_type: str = ""
    pages: int | None = None  # Only for a PDF that a provider can be sent as it is.
    gap: FileNotice | None = None  # What its reader could not put into the text or the images.
    guessed_encoding: str = ""
    refused_by: str = ""  # The model that has refused it as an image or a document.
    # The forms that were read whole in this turn, which tells what a generator has seen.
    fetched: set[Form] = field(default_factory=set)

    def read(self, form: Form) -> bytes:
        self.fetched.add(form)
        with self.open(form) as file:
            return file.read()

    def text_pieces(self) -> Iterator[str]:
        with self.open("text") as file:
            yield from codecs.iterdecode(iter(partial(file.read, PIECE_BYTES), b""), "utf-8")


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A prompt's file. `text` is as much of its text as fits the context, and `shortened` says that there is more."""

    id: str
    name: str
    media_type: str
    size: int
    text: str = field(default="", repr=False)
    shortened: bool = False
    # The rest is for the backends.
    stored: Stored = field(repr=False, compare=False)
    tokens: int = field(default=0, repr=False)
    fits_as_media: bool = field(default=False, repr=False)  # The context has room for it as an image or a document.

    @property
    def is_image(self) -> bool:
        return bool(self.stored.image_type)

    @property
    def media_forms(self) -> list[Form]:
        """What a model is sent of an image or a PDF."""
        tiles = [form for form in TILES if form in self.stored.sizes]
        return tiles or ["image" if self.is_image else "original"]

    @property
    def media_size(self) -> int:
        return sum(self.stored.sizes[form] for form in self.media_forms)

    @property
    def image_count(self) -> int:
        return len(self.media_forms) if self.is_image else 0

    def read(self) -> bytes:
        """The bytes that were uploaded."""
        return self.stored.read("original")

    def read_text(self) -> str:
        """All of its text. It is empty for an image or a scan."""
        return self.stored.read("text").decode().removesuffix("\n") if "text" in self.stored.sizes else ""

    def read_image(self) -> File | None:
        """The image as a model should get it: a PNG or a JPEG, upright, scaled and without metadata."""
        if not self.is_image:
            return None
        return File(name=self.name, data=self.stored.read("image"), media_type=self.stored.image_type)

    def read_images(self) -> list[File]:
        """Like `read_image`, but a long image comes as legible tiles, and a TIFF as its pages."""
        forms = self.media_forms if self.is_image else []
        return [File(name=self.name, data=self.stored.read(form), media_type=self.stored.image_type) for form in forms]

    async def aread(self) -> bytes:
        return await in_storage(self.read)

    async def aread_text(self) -> str:
        return await in_storage(self.read_text)

    async def aread_image(self) -> File | None:
        return await in_storage(self.read_image)

    async def aread_images(self) -> list[File]:
        return await in_storage(self.read_images)

    def as_text(self) -> str:
        """For a model that reads only text: `text`, marked as an attachment, with a note of what is missing."""
        if self.is_image:
            return self.marked(note="An image is attached, but you cannot see it. Say so if it matters.")
        if self.notice == "no_text":
            return self.marked(note="This PDF has no text, so it may be a scan. You cannot see its pages.")
        if self.notice == "not_seen":
            return self.marked(note="This file could not be loaded.")
        return self.with_caveats("This is only the start of the file." if self.shortened else "")

    def with_caveats(self, note: str) -> str:
        """`text` in its tag, with this note and with what may be wrong in it."""
        notes = [note]
        if encoding := self.stored.guessed_encoding:
            notes.append(f"Its encoding was guessed to be {encoding}. If letters or signs look wrong, say so.")
        if self.media_type == PDF:
            notes.append("This is the PDF's bare text, without its layout, drawings, or raised and struck letters.")
        return self.marked(self.text, " ".join(filter(None, notes)))

    def before_media(self, note: str) -> str:
        """The tag that goes with the image or the PDF itself."""
        if self.image_count > 1:
            note += f" It comes as {self.image_count} images in order: its pages, or pieces that overlap."
        if self.media_notice:
            note += " Its end or its later frames are left out."
        return self.marked(note=note)

    @property
    def media_notice(self) -> FileNotice | None:
        """What to tell the user if the model was given the image or the PDF itself."""
        return self.stored.gap if self.is_image else None

    @property
    def gap(self) -> FileNotice | None:
        """What its whole text, or its images, lack of the file."""
        return self.stored.gap or ("bare_text" if self.media_type == PDF else None)

    @property
    def notice(self) -> FileNotice | None:
        """What to tell the user if the model was given `as_text`."""
        if "text" in self.stored.sizes:
            return "shortened" if self.shortened else self.gap
        return "no_text" if self.media_type == PDF and self.stored.sizes else "not_seen"

    def marked(self, text: str = "", note: str = "") -> str:
        """Neither the name nor the text can close the tag, and pass for the user's own words."""
        name = json.dumps(self.name, ensure_ascii=False)
        body = _TAG.sub("&lt;", "\n".join(filter(None, [f'name={name} id="{self.short_id}">', text])))
        return f"<attachment {body}\n" + (f"[{note}]\n" if note else "") + "</attachment>"

    @property
    def short_id(self) -> str:
        return self.id[:8]


def clean_name(name: str) -> str:
    """The last part of a path, on one line. A name that is too long loses its middle, and keeps its extension."""
    name = _UNPRINTABLE.sub("", storable(re.split(r"[/\\]", str(name))[-1])).strip()
    if len(name) > MAX_NAME:
        name = f"{name[: MAX_NAME - 21]}…{name[-20:]}"
    return name if name.strip(".") else "file"


def names_as_prompt(names: Sequence[str]) -> str:
    """What stands for the text of a prompt that has only files. Providers refuse an empty one."""
    return f"Attached: {', '.join(names)}"


def notice_of(file: Mapping[str, Any]) -> str:
    """The sentence for a file part that the model did not get whole, or an empty string."""
    return NOTICES.get(file.get("notice", ""), "") % file
