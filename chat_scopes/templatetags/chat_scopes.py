"""The tags that put a chat in a page.

Each takes the object that the chat is about, or none. `kind` is needed only when several kinds fit.
"""

import logging
from typing import Any

from django import template
from django.db.models import Model
from django.template.loader import render_to_string

from chat_scopes.policy.scopes import kind_of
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
    request = getattr(context, "request", None) or context.get("request")
    if request is None:  # This is no error, since Django renders `500.html` without one.
        logger.warning("the launcher is left out, since its template was rendered without the request")
        return ""
    launcher = launcher_context(request, wired, scope)
    return render_to_string("chat_scopes/launcher.html", launcher) if launcher else ""
