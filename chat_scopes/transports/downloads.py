"""Responses that send a file, a table or an export. None holds a database connection while it waits for the client."""

from collections.abc import AsyncIterator, Iterator
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from chat_scopes.service.export import Export
from chat_scopes.service.file_transfers import Download
from chat_scopes.store import database
from chat_scopes.transports import language

CHUNK_BYTES = 256 * 1024


class CsvResponse(HttpResponse):
    def __init__(self, filename: str, text: str) -> None:
        super().__init__(text, content_type="text/csv; charset=utf-8")
        self["Content-Disposition"] = content_disposition_header(True, filename) or ""
        self["X-Content-Type-Options"] = "nosniff"


def export_response(request: HttpRequest, file: Export) -> StreamingHttpResponse:
    pieces = _releasing_connections(language.speaking(language.of_request(request), file.pieces))
    # Under ASGI, Django streams only an async iterator, and under WSGI only a sync one.
    content = _asynchronously(pieces) if isinstance(request, ASGIRequest) else pieces
    headers = {
        "Content-Disposition": content_disposition_header(True, file.filename),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingHttpResponse(content, content_type=file.content_type, headers=headers)


def _releasing_connections(pieces: Iterator[str]) -> Iterator[str]:
    for piece in pieces:
        database.release_connections()
        yield piece


async def _asynchronously(pieces: Iterator[str]) -> AsyncIterator[str]:
    while piece := await sync_to_async(lambda: next(pieces, ""))():
        yield piece


def file_response(request: HttpRequest, file: Download) -> FileResponse:
    # Only images keep their media type. A browser would run a script or a style sheet despite Content-Disposition.
    response = FileResponse(file.content, content_type=file.media_type if file.is_image else "application/octet-stream")
    response["Content-Length"] = file.size
    response["Content-Disposition"] = content_disposition_header(not file.is_image, file.name) or ""
    response["X-Content-Type-Options"] = "nosniff"
    response["Content-Security-Policy"] = "sandbox"
    if isinstance(request, ASGIRequest):  # Django would read a sync iterator whole. The response still closes the file.
        response.streaming_content = _chunks(file.content)
    return response


async def _chunks(content: IO[bytes]) -> AsyncIterator[bytes]:
    await sync_to_async(database.release_connections)()  # The host's middleware may have made a query after the view.
    while chunk := await sync_to_async(content.read)(CHUNK_BYTES):
        yield chunk
