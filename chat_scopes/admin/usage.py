"""Each model request with its tokens and cost, their total, and the routes of the overview."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, re_path, reverse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin import overview
from chat_scopes.admin.base import USERNAME, Dependent, ReadOnly
from chat_scopes.admin.filters import AccountFilter, KindFilter, ModelFilter, UserFilter, account_choices
from chat_scopes.admin.periods import PeriodFilter, PeriodForm
from chat_scopes.conf import conf
from chat_scopes.models import Overview, Usage

MOST_ROWS_TOTALLED = 50_000  # The total is worked out again for each page of the list.


@admin.register(Usage)
class UsageAdmin(ReadOnly):
    list_display = (
        *("created_at", "user", "price", "account", "kind_label", "type", "model"),
        *("input_tokens", "cache_read_tokens", "output_tokens", "count"),
    )
    list_filter = (
        PeriodFilter,
        UserFilter,
        ModelFilter,
        AccountFilter,
        KindFilter,
        ("cost", admin.EmptyFieldListFilter),
    )
    list_select_related = ("user",)
    ordering = ("-created_at",)
    search_fields = (f"user__{USERNAME}", "model", "=account")

    @admin.display(description=_("cost"), ordering="cost")
    def price(self, usage: Usage) -> str:
        return overview.dollars(usage.cost)

    @admin.display(description=_("count"), ordering="estimated")
    def count(self, usage: Usage) -> Any:
        return _("estimated") if usage.estimated else _("reported")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.overview_view)
        return [
            path("overview/", view, name="chat_scopes_usage_overview"),
            re_path(r"^overview/(?P<by>day|user|account|model)\.csv$", view, name="chat_scopes_usage_export"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        shared = {name: request.GET[name] for name in PeriodForm.base_fields if name in request.GET}
        context = {"overview_query": urlencode(shared), **(extra_context or {})}
        response: Any = super().changelist_view(request, context)
        listing = getattr(response, "context_data", {}).get("cl")
        if listing and listing.result_count <= MOST_ROWS_TOTALLED:
            sums = listing.queryset.aggregate(spent=Sum("cost"), priced=Count("cost"))
            unpriced = listing.result_count - sums["priced"]
            response.context_data["total"] = {"cost": overview.dollars(sums["spent"]), "unpriced": unpriced}
        return response  # type: ignore[no-any-return]

    def overview_view(self, request: HttpRequest, by: Any = None) -> HttpResponse:
        """The page or, with `by`, one of its tables as CSV."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = PeriodForm(request.GET)
        if by and form.is_valid():
            period = form.period(request)
            return overview.csv_response(f"chat-by-{by}-{period.first}-to-{period.last}", overview.table(period, by))
        request.current_app = self.admin_site.name
        context = {
            **self.admin_site.each_context(request),
            "title": _("Overview"),
            "opts": self.opts,
            "has_accounts": bool(conf().ACCOUNT),
            "account_choices": account_choices(request),
            **(overview.page(form, request, partial(self.list_url, request)) if form.is_valid() else {"form": form}),
        }
        template = "admin/chat_scopes/overview.html"
        return TemplateResponse(request, template, context, status=200 if form.is_valid() else 400)


@admin.register(Overview)
class OverviewLink(Dependent):
    depends_on = Usage

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(reverse("admin:chat_scopes_usage_overview", current_app=self.admin_site.name))
