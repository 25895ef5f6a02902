"""Finds the file in an upload's request. It is the whole body, or one field of a multipart form.

The element sends the whole body, because daphne parses a form on its event loop and holds several copies of it.
"""

from email.message import Message
from io import RawIOBase
from typing import IO, cast

from django.http import HttpRequest, UnreadablePostError
from django.utils.translation import gettext as _
from rest_framework.request import Request

from chat_scopes.store import database
from chat_scopes.transports.rest.operations import Upload
from chat_scopes.values.errors import Refused


def is_form(request: HttpRequest) -> bool:
    return request.content_type == "multipart/form-data"


def from_form(request: Request) -> Upload:
    uploads = request.FILES.getlist("file")
    if len(uploads) != 1:
        raise _no_file()
    return Upload(uploads[0].name or "", uploads[0])


def from_body(request: HttpRequest) -> Upload:
    """The name comes in a header, since servers log a query string."""
    headers = Message()
    try:
        headers["Content-Disposition"] = request.headers.get("Content-Disposition", "")
        name = headers.get_filename()
    except (TypeError, ValueError):  # The header is malformed.
        name = None
    if not name:
        raise _no_file()
    return Upload(name, cast(IO[bytes], _WholeBody(request)))


class _WholeBody(RawIOBase):
    """Under WSGI the body is read as it comes from the client. It ends early if the client hangs up."""

    def __init__(self, request: HttpRequest) -> None:
        length = request.headers.get("Content-Length", "")
        self._request, self._missing = request, int(length) if length.isdecimal() else 0

    def read(self, size: int = -1) -> bytes:
        database.before_waiting()
        try:
            chunk = self._request.read(size)
        except UnreadablePostError:
            raise _cut_off() from None
        self._missing -= len(chunk)
        if not chunk and self._missing > 0:
            raise _cut_off()
        return chunk


def _no_file() -> Refused:
    sentence = _("Send one file: as the body with its name in Content-Disposition, or as the multipart field “file”.")
    return Refused("invalid_message", sentence, field="file")


def _cut_off() -> Refused:
    return Refused("invalid_message", _("The file did not arrive whole. Send it again."), field="file")
