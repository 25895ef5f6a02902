"""The template contexts of the chat and its launcher, for the template tags, the full page and the admin."""

import json
from typing import Any

from django.conf import settings
from django.db.models import Model
from django.http import HttpRequest
from django.shortcuts import resolve_url
from django.urls import get_script_prefix
from django.utils.translation import get_language, gettext

from chat_scopes.policy.roles import kinds_with_members
from chat_scopes.policy.scopes import Kind, key_of
from chat_scopes.rendering import cards
from chat_scopes.transports.auth import authenticate
from chat_scopes.values.addresses import address
from chat_scopes.web import assets
from chat_scopes.web.strings import STRINGS


def element_context() -> dict[str, Any]:
    """What `chat_scopes/element.html` needs. None of it depends on the user."""
    bundle = assets.bundle()
    return {
        "base": address("home"),
        "socket": f"{get_script_prefix()}ws/chat/",
        "login": resolve_url(settings.LOGIN_URL),
        "language": get_language() or settings.LANGUAGE_CODE,
        "strings": json.dumps({key: str(text) for key, text in STRINGS.items()}, ensure_ascii=False),
        "slots": "",
        "card_stylesheet": cards.stylesheet_url(),
        "script": bundle.url("element.js"),
        "element_stylesheet": bundle.url("chat.css"),
        "modules": [bundle.url(name) for name in bundle.first_view_modules],
        "lazy_files": bundle.lazy_files + (bundle.team_files if kinds_with_members() else []),
    }


def embedded_context(kind: Kind, scope: Model | None) -> dict[str, Any]:
    # The key is text, so that USE_THOUSAND_SEPARATOR leaves an integer alone.
    return {**element_context(), "kind": kind.name, "scope": key_of(scope)}


def launcher_context(request: HttpRequest, kind: Kind, scope: Model | None) -> dict[str, Any] | None:
    """What `chat_scopes/launcher.html` needs, or None for a visitor who may not use this chat."""
    user = authenticate(request)
    if user is None or not kind.find_all(user, [key_of(scope)]):
        return None
    # A model's plural name, the label of a kind that gives none, would not say what the button does.
    label = kind.label if kind.settings.LABEL or scope is None else gettext("Chat")
    bundle = assets.bundle()
    return {**embedded_context(kind, scope), "label": label, "launcher_script": bundle.url("lazy/launcher.js")}
