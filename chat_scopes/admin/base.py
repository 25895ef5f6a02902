"""What the admin's pages share."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.auth import get_permission_codename, get_user_model
from django.db.models import Model
from django.http import HttpRequest
from django.urls import URLPattern, path, reverse
from django.utils.http import urlencode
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

    def list_url(self, request: HttpRequest, model: type[Model], /, **query: Any) -> str:
        """The address of a list with these filters, or "" if this member of staff may not open it."""
        if not self.may_list(request, model):
            return ""
        page = reverse(f"admin:chat_scopes_{model._meta.model_name}_changelist", current_app=self.admin_site.name)
        return f"{page}?{urlencode(query)}"

    def may_list(self, request: HttpRequest, model: type[Model]) -> bool:
        site = self.admin_site
        return bool(site.is_registered(model) and site.get_model_admin(model).has_view_permission(request))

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


class Dependent(ReadOnly):
    """One page that is open to whoever may open the list of `depends_on`. It has no permission of its own."""

    depends_on: type[Model]
    actions = None

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may_list(request, self.depends_on)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.changelist_view)
        return [path("", view, name=f"chat_scopes_{self.opts.model_name}_changelist")]


def is_chat_page(request: HttpRequest) -> bool:
    page = request.resolver_match and request.resolver_match.url_name
    return (page or "").startswith("chat_scopes_")
