"""An account is one of the host's customers. Conversations and usage belong to it."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Message
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.policy.scopes import model_kinds
from chat_scopes.values.text import UNSTORABLE

EVERY_ACCOUNT = "__all__"
MAX_NAME = Conversation._meta.get_field("account").max_length or 0


def name_for(user: Any, scope: Any) -> str:
    """The account that `ACCOUNT` gives, or "" for none."""
    account = hook(conf().ACCOUNT)
    return _checked(call_hook(account, user, scope), "ACCOUNT") if account else ""


def visible_to(request: Any) -> list[str] | None:
    """The accounts that this member of staff may see, or None for all. The hook is called once for each request."""
    if not hasattr(request, "chat_scopes_accounts"):
        request.chat_scopes_accounts = _ask_admin_accounts(request)
    return request.chat_scopes_accounts  # type: ignore[no-any-return]


def hides_any(request: HttpRequest, *conversations: QuerySet[Conversation]) -> bool:
    """Whether any of these conversations is in an account that this member of staff may not see."""
    visible = visible_to(request)
    return visible is not None and any(rows.exclude(account__in=visible).exists() for rows in conversations)


def deleted_with(model: type[Model], rows: Iterable[Model]) -> tuple[QuerySet[Conversation], QuerySet[Conversation]]:
    """The conversations that are about these rows, and, if the rows are users, those that they own or wrote in."""
    table = model._meta.concrete_model
    keys = [model._meta.pk.to_python(row.pk) for row in rows]
    kinds = [kind.name for kind in model_kinds() if kind.model._meta.concrete_model is table]
    about = Conversation.objects.filter(kind__in=kinds, scope_key__in=[str(key) for key in keys])
    users = keys if table is get_user_model()._meta.concrete_model else []
    written_in = Message.objects.filter(author__in=users, conversation__team_version__gt=0).values("conversation")
    return about, Conversation.objects.filter(Q(owner__in=users) | Q(pk__in=written_in))


def _ask_admin_accounts(request: HttpRequest) -> list[str] | None:
    admin_accounts = hook(conf().ADMIN_ACCOUNTS)
    given = call_hook(admin_accounts, request) if admin_accounts else EVERY_ACCOUNT
    if given == EVERY_ACCOUNT:
        return None
    if isinstance(given, str):  # A customer could be called "__all__", so a name must come in a list.
        raise TypeError(f"ADMIN_ACCOUNTS must return a list of accounts or {EVERY_ACCOUNT!r}, not {given!r}.")
    return sorted({_checked(value, "ADMIN_ACCOUNTS") for value in given or () if value is not None})


def _checked(value: Any, setting: str) -> str:
    """A name is never shortened or tidied, since two customers could then share one. MariaDB ignores a last space."""
    if value is not None and not isinstance(value, str | int | UUID):
        raise TypeError(f"{setting} must name an account by a string, a number or a UUID, not by {type(value)}.")
    name = "" if value is None else str(value)
    if len(name) > MAX_NAME or name != name.strip() or UNSTORABLE.search(name):
        raise ValueError(f"{setting} must give up to {MAX_NAME} characters with no space at either end: {name!r}.")
    return name
