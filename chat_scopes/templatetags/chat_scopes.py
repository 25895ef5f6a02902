"""`{% scoped_chat obj %}`."""

from typing import Any

from django import template
from django.db.models import Model

from chat_scopes.policy.scopes import key_of, kind_of
from chat_scopes.web.element import element_context

register = template.Library()


@register.inclusion_tag("chat_scopes/element.html")
def scoped_chat(scope: Model | None = None, kind: str | None = None) -> dict[str, Any]:
    """Embed the chat about `scope`, or about no object. `kind` is needed only when several kinds fit."""
    # As text, so that USE_THOUSAND_SEPARATOR leaves an integer key alone.
    return {**element_context(), "kind": kind_of(scope, kind).name, "scope": key_of(scope)}
