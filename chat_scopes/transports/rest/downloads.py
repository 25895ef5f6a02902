"""The response that serves a file. Nothing that a user or a tool has supplied may become a page of the site."""

from collections.abc import AsyncIterator
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest
from django.utils.http import content_disposition_header

from chat_scopes.service.files import Download
from chat_scopes.store.database import release_connections

CHUNK_BYTES = 256 * 1024


def file_response(request: HttpRequest, file: Download) -> FileResponse:
    # Any other type is withheld, since a browser would run a script or a style sheet despite the disposition.
    response = FileResponse(file.content, content_type=file.media_type if file.is_image else "application/octet-stream")
    response["Content-Length"] = file.size
    response["Content-Disposition"] = content_disposition_header(not file.is_image, file.name) or ""
    response["X-Content-Type-Options"] = "nosniff"
    response["Content-Security-Policy"] = "sandbox"
    if isinstance(request, ASGIRequest):  # Django would read a sync iterator whole. The response still closes the file.
        response.streaming_content = _chunks(file.content)
    return response


async def _chunks(content: IO[bytes]) -> AsyncIterator[bytes]:
    await sync_to_async(release_connections)()  # The host's middleware may have made a query after the view.
    while chunk := await sync_to_async(content.read)(CHUNK_BYTES):
        yield chunk
