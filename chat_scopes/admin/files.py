"""Lets staff open the files of a conversation that they may read. A file's own address serves only its owner."""

from typing import Any
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from chat_scopes.admin.base import ReadOnly
from chat_scopes.service import files
from chat_scopes.transports.downloads import file_response
from chat_scopes.values.errors import Refused


class ServesFiles(ReadOnly):
    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.file_view)
        route: URLPattern = path("<int:pk>/files/<uuid:file_id>/", view, name="chat_scopes_conversation_file")
        return [route, *super().get_urls()]

    def file_view(self, request: HttpRequest, pk: int, file_id: UUID) -> HttpResponseBase:
        conversation = self.get_object(request, str(pk))
        if not self.has_view_permission(request, conversation):
            raise PermissionDenied
        if conversation is None:
            raise Http404
        file = get_object_or_404(conversation.files, uuid=file_id)
        try:
            return file_response(request, files.open_stored(file, thumbnail="thumbnail" in request.GET))
        except Refused as refusal:
            status = 503 if refusal.status == "unavailable" else 404
            return HttpResponse(refusal.message, content_type="text/plain; charset=utf-8", status=status)
