"""Each model request with its tokens and cost, their totals, and the routes of the overview."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, re_path
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin import overview
from chat_scopes.admin.base import USERNAME, ReadOnly
from chat_scopes.admin.filters import AccountFilter, KindFilter, account_choices
from chat_scopes.conf import conf
from chat_scopes.models import Usage

TOTALS_SHOWN = 100
MOST_ROWS_TOTALLED = 50_000  # Totals are worked out again for each page of the list.


@admin.register(Usage)
class UsageAdmin(ReadOnly):
    list_display = (
        *("created_at", "user", "account", "kind_label", "type", "model"),
        *("input_tokens", "cache_read_tokens", "output_tokens", "price", "count"),
    )
    list_filter = (AccountFilter, KindFilter, ("created_at", admin.DateFieldListFilter))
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
            re_path(r"^overview/(?P<by>day|account|model)\.csv$", view, name="chat_scopes_usage_export"),
            *super().get_urls(),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response: Any = super().changelist_view(request, extra_context)
        listing = getattr(response, "context_data", {}).get("cl")
        if listing and listing.result_count <= MOST_ROWS_TOTALLED:
            response.context_data["totals"] = _totals(listing.queryset)
        return response  # type: ignore[no-any-return]

    def overview_view(self, request: HttpRequest, by: Any = None) -> HttpResponse:
        """The page or, with `by`, one of its tables as CSV."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        form = overview.PeriodForm(request.GET)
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
            **(overview.page(form, request) if form.is_valid() else {"form": form}),
        }
        template = "admin/chat_scopes/overview.html"
        return TemplateResponse(request, template, context, status=200 if form.is_valid() else 400)


def _totals(usage: QuerySet[Usage]) -> list[tuple[Any, list[tuple[Any, ...]]]]:
    rows = usage.annotate(day=TruncDate("created_at"))
    sums = {"requests": Count("pk"), "input": Sum("input_tokens"), "output": Sum("output_tokens"), "spent": Sum("cost")}
    totals = []
    for heading, field, order in (
        (_("user"), f"user__{USERNAME}", "-input"),
        (_("kind"), "kind", "-input"),
        (_("day"), "day", "-day"),
    ):
        groups = rows.values_list(field).annotate(**sums).order_by(order)[:TOTALS_SHOWN]
        totals.append((heading, [(*counts, overview.dollars(cost)) for *counts, cost in groups]))
    return totals
