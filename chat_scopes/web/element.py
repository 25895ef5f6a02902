"""The template context of the `<scoped-chat>` element, for the template tag and the full page."""

import json
from typing import Any

from django.conf import settings
from django.shortcuts import resolve_url
from django.urls import get_script_prefix, reverse
from django.utils.translation import get_language

from chat_scopes.web import assets
from chat_scopes.web.strings import STRINGS


def element_context() -> dict[str, Any]:
    """What `chat_scopes/element.html` needs. None of it depends on the user."""
    bundle = assets.bundle()
    return {
        "base": reverse("chat_scopes:home"),
        "socket": f"{get_script_prefix()}ws/chat/",
        "login": resolve_url(settings.LOGIN_URL),
        "language": get_language() or settings.LANGUAGE_CODE,
        "strings": json.dumps({key: str(text) for key, text in STRINGS.items()}, ensure_ascii=False),
        "script": bundle.url("element.js"),
        "element_stylesheet": bundle.url("chat.css"),
        "modules": [bundle.url(name) for name in bundle.first_view_modules],
    }
