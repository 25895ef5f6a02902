"""The full-page chat. Each page is the same empty shell: the element fetches all that is private."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from chat_scopes import service
from chat_scopes.service.inbox import has_request_from
from chat_scopes.service.schedules import get_task
from chat_scopes.transports.auth import authenticate
from chat_scopes.values.addresses import address
from chat_scopes.values.errors import Refused
from chat_scopes.web import assets
from chat_scopes.web.element import element_context


def shell(
    request: HttpRequest, find: Callable[[Any], object] | None = None, conversation_id: UUID | None = None
) -> HttpResponse:
    user = authenticate(request)
    if user is None:
        return redirect_to_login(request.get_full_path())
    status = 200
    try:
        if find:
            find(user)
    except Refused:
        # An approver, or someone who may take over, cannot open the conversation. Their inbox has its request.
        if conversation_id and has_request_from(user, conversation_id):
            return HttpResponseRedirect(address("home"))
        status = 404
    context = {**element_context(), "page": True, "stylesheet": assets.bundle().url("page.css")}
    return render(request, "chat_scopes/page.html", context, status=status)


# The login is checked in `shell`, because LoginRequiredMiddleware knows nothing of the AUTHENTICATE hook.
@login_not_required
@never_cache
@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return shell(request)


@login_not_required
@never_cache
@require_safe
def conversation(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    return shell(request, lambda user: service.describe(user, conversation_id), conversation_id)


@login_not_required
@never_cache
@require_safe
def task(request: HttpRequest, task_id: UUID) -> HttpResponse:
    return shell(request, lambda user: get_task(user, task_id))
