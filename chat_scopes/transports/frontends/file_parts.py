"""Files as the two protocols carry them: as base64 content, or by a URL."""

import re
from base64 import b64decode
from typing import Any

from django.utils.translation import gettext as _

from chat_scopes.values.errors import Refused
from chat_scopes.values.file_contents import File
from chat_scopes.values.shapes import FileInfo

DATA_URL = re.compile(r"data:[^,]*;base64,")
OWN_URL = re.compile(r"/api/files/([0-9a-f-]{36})/$")


def from_url(name: str | None, url: str) -> File | str:
    """The content of a data URL, or the id of one of our own files. No address is ever fetched."""
    if head := DATA_URL.match(url):
        return from_base64(name, url[head.end() :])
    if own := OWN_URL.search(url):
        return own[1]
    raise _unusable()


def from_base64(name: str | None, content: str) -> File:
    try:
        data = b64decode(content, validate=True)
    except ValueError:
        raise _unusable() from None
    return File(name=name or "file", data=data)


def described(part: Any) -> dict[str, Any]:
    """A file part as JSON, with the addresses under which this reader reaches it."""
    return {"type": "file", **FileInfo.model_validate(part).model_dump(mode="json")}


def _unusable() -> Refused:
    sentence = _("A file must be sent as base64 data, or by the URL that its upload gave.")
    return Refused("invalid_message", sentence, field="messages")
