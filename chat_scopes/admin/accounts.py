"""Narrows the admin to the accounts that `ADMIN_ACCOUNTS` lets a member of staff see."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy import accounts
from chat_scopes.store.figures import of_accounts

MOST_CHOICES = 50


def visible_accounts(request: Any) -> list[str] | None:
    """None stands for all. The hook is called once for each request."""
    if not hasattr(request, "chat_scopes_accounts"):
        request.chat_scopes_accounts = accounts.visible_to(request)
    return request.chat_scopes_accounts  # type: ignore[no-any-return]


def narrowed(rows: QuerySet[Any], request: HttpRequest) -> QuerySet[Any]:
    return of_accounts(rows, visible_accounts(request))


def choices(request: HttpRequest) -> list[str]:
    """The first accounts by name. Any other is reached by a search, or from the overview."""
    named = narrowed(Conversation.objects.exclude(account=""), request).order_by("account")
    return list(named.values_list("account", flat=True).distinct()[:MOST_CHOICES]) if conf().ACCOUNT else []


class AccountFilter(admin.SimpleListFilter):
    title = _("account")
    parameter_name = "account"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        # Django ignores a filter that has no choices, so the one that was asked for is always among them.
        return [(name, name) for name in sorted({*choices(request), self.value() or ""} - {""})]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        name = self.value()
        return of_accounts(queryset, [name]) if name else queryset
