"""The tags that put a chat, or the number of unread ones, in a page.

Each takes the object that the chat is about, or none. `kind` is needed only when several kinds fit.
"""

import logging
from typing import Any

from django import template
from django.db.models import Model
from django.http import HttpRequest
from django.template.loader import render_to_string

from chat_scopes.conf import conf
from chat_scopes.policy.scopes import kind_of
from chat_scopes.service import inbox
from chat_scopes.transports.auth import authenticate
from chat_scopes.values.errors import Refused
from chat_scopes.web.element import embedded_context, launcher_context

logger = logging.getLogger("chat_scopes")

register = template.Library()


@register.inclusion_tag("chat_scopes/element.html")
def scoped_chat(scope: Model | None = None, kind: str | None = None) -> dict[str, Any]:
    return embedded_context(kind_of(scope, kind), scope)


@register.simple_block_tag
def scoped_chat_slots(content: str, scope: Model | None = None, kind: str | None = None) -> str:
    """Like `scoped_chat`, around the elements that fill its slots."""
    return render_to_string("chat_scopes/element.html", {**scoped_chat(scope, kind), "slots": content})


@register.simple_tag(takes_context=True)
def scoped_chat_launcher(context: template.Context, scope: Model | None = None, kind: str | None = None) -> str:
    """A corner button that opens the chat. A visitor who may not use that chat gets nothing."""
    wired = kind_of(scope, kind)
    request = _request_in(context, "the launcher")
    launcher = request and launcher_context(request, wired, scope)
    return render_to_string("chat_scopes/launcher.html", launcher) if launcher else ""


@register.simple_tag(takes_context=True)
def scoped_chat_unread(context: template.Context, scope: Model | None = None, kind: str | None = None) -> int:
    """How many of the visitor's conversations are unread or wait for them: of all, of one kind or about one object."""
    if scope is not None:
        kind = kind_of(scope, kind).name
    elif kind is not None and kind not in conf().SCOPES:
        raise LookupError(f"CHAT_SCOPES['SCOPES'] has no kind called {kind!r}.")
    request = _request_in(context, "the unread count")
    if not (user := request and authenticate(request)):
        return 0
    try:
        return inbox.count_marked(user, kind=kind, scope_id=None if scope is None else scope.pk)
    except Refused:  # The visitor may not chat about this object.
        return 0


def _request_in(context: template.Context, needed_for: str) -> HttpRequest | None:
    request: HttpRequest | None = getattr(context, "request", None) or context.get("request")
    if request is None:  # This is no error, since Django renders `500.html` without one.
        logger.warning("%s is left out, since its template was rendered without the request", needed_for)
    return request
