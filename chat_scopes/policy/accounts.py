"""An account is one of the host's customers. Conversations and usage belong to it."""

from typing import Any
from uuid import UUID

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.values.text import UNSTORABLE

MAX_NAME = Conversation._meta.get_field("account").max_length or 0


def name_for(user: Any, scope: Any) -> str:
    """The account that `ACCOUNT` gives, or "" for none."""
    account = hook(conf().ACCOUNT)
    return _checked(call_hook(account, user, scope), "ACCOUNT") if account else ""


def _checked(value: Any, setting: str) -> str:
    """A name is never shortened or tidied, since two customers could then share one. MariaDB ignores a last space."""
    if value is not None and not isinstance(value, str | int | UUID):
        raise TypeError(f"{setting} must name an account by a string, a number or a UUID, not by {type(value)}.")
    name = "" if value is None else str(value)
    if len(name) > MAX_NAME or name != name.strip() or UNSTORABLE.search(name):
        raise ValueError(f"{setting} must give up to {MAX_NAME} characters with no space at either end: {name!r}.")
    return name
