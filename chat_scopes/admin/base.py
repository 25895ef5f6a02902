"""What the admin's pages share."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.auth import get_permission_codename, get_user_model
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import conf
from chat_scopes.policy import accounts
from chat_scopes.policy.scopes import label_of
from chat_scopes.store.figures import of_accounts

USERNAME = getattr(get_user_model(), "USERNAME_FIELD", "pk")

ModelAdmin = admin.ModelAdmin[Any] if TYPE_CHECKING else admin.ModelAdmin


class ReadOnly(ModelAdmin):  # type: ignore[valid-type,misc]
    """Every list, page, action and export starts from `get_queryset`, and so holds only the accounts one may see."""

    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> Any:
        return of_accounts(super().get_queryset(request), accounts.visible_to(request))

    def get_list_display(self, request: HttpRequest) -> Any:
        return [name for name in super().get_list_display(request) if name != "account" or conf().ACCOUNT]

    @admin.display(description=_("kind"), ordering="kind")
    def kind_label(self, row: Any) -> str:
        return label_of(row.kind)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.has_perm(f"chat_scopes.{get_permission_codename('view', self.opts)}"))

    def has_view_or_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """False on the Chat section's own pages. True when another page asks because its deletion cascades here."""
        return obj is not None and not is_chat_page(request)


def is_chat_page(request: HttpRequest) -> bool:
    page = request.resolver_match and request.resolver_match.url_name
    return (page or "").startswith("chat_scopes_")
