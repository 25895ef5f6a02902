"""Uploads and downloads."""

from functools import partial
from uuid import UUID

from django.http import FileResponse, HttpRequest

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import file_transfers, site_data
from chat_scopes.service.access import ScopeRef
from chat_scopes.transports import hang_ups
from chat_scopes.transports.downloads import CsvResponse, file_response
from chat_scopes.transports.rest.operations import CONVERSATION, SCOPE, Operations, Upload
from chat_scopes.values.shapes import FileInfo, Shape

operations = Operations()
route = operations.route


class FileQuery(Shape):
    thumbnail: bool = False


@route("POST", SCOPE + "files/", 201)
def upload_file(user: CheckedUser, kind: str, scope_id: str, request: HttpRequest, upload: Upload) -> FileInfo:
    """Check and store a file. A prompt about this object can then name its id."""
    about = ScopeRef.named(kind, scope_id)
    return file_transfers.receive(user, about, upload.name, upload.content, partial(hang_ups.has_gone, request))


@route("GET", "files/<uuid:file_id>/")
def download_file(user: CheckedUser, file_id: UUID, request: HttpRequest, query: FileQuery) -> FileResponse:
    """A file's bytes, or an image's thumbnail. Only raster images are served inline."""
    return file_response(request, file_transfers.download(user, file_id, thumbnail=query.thumbnail))


@route("GET", CONVERSATION + "results/<uuid:tool_call_id>/", paced=True)
def download_result(user: CheckedUser, conversation_id: UUID, tool_call_id: UUID) -> CsvResponse:
    """Run the query of a call of `query_data` again, and give all its rows as CSV."""
    return CsvResponse(*site_data.download(user, conversation_id, tool_call_id))


@route("DELETE", "files/<uuid:file_id>/", 204)
def discard_file(user: CheckedUser, file_id: UUID) -> None:
    """Delete an upload that was not sent."""
    file_transfers.discard(user, file_id)
