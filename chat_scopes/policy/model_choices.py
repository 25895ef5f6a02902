"""The models among which a kind's `MODELS` lets a user choose."""

from typing import Any

from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from chat_scopes.conf import MODEL_CHOICES, ModelChoice
from chat_scopes.policy.hooks import call_hook
from chat_scopes.policy.scopes import get_kind
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Grant


def offered(kind: str, scope: Any, user: Any) -> dict[str, ModelChoice]:
    """By name, with the default first."""
    configured = get_kind(kind).settings.MODELS
    if isinstance(configured, str):
        return MODEL_CHOICES.validate_python(call_hook(import_string(configured), scope, user) or {})
    return configured


def check(grant: Grant, name: str) -> None:
    if name not in grant.models:
        raise Refused("invalid_message", _("That model is not offered here. Choose another."), field="model")
