"""Sends an export as a file, piece by piece. It holds no database connection while it waits for the client."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from chat_scopes.service.export import Export
from chat_scopes.store import database
from chat_scopes.transports import language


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
