"""Token usage, with totals."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin.base import USERNAME, KindFilter, ReadOnly
from chat_scopes.models import Usage

TOTALS_SHOWN = 100


@admin.register(Usage)
class UsageAdmin(ReadOnly):
    list_display = ("created_at", "user", "kind_label", "type", "model", "input_tokens", "output_tokens", "count")
    list_filter = (KindFilter, ("created_at", admin.DateFieldListFilter))
    list_select_related = ("user",)
    search_fields = (f"user__{USERNAME}", "model")

    @admin.display(description=_("count"), ordering="estimated")
    def count(self, usage: Usage) -> Any:
        return _("estimated") if usage.estimated else _("reported")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response: Any = super().changelist_view(request, extra_context)
        if listing := getattr(response, "context_data", {}).get("cl"):
            rows = listing.queryset.annotate(day=TruncDate("created_at"))
            sums = {"requests": Count("pk"), "input": Sum("input_tokens"), "output": Sum("output_tokens")}
            response.context_data["totals"] = [
                (heading, rows.values_list(field).annotate(**sums).order_by(order)[:TOTALS_SHOWN])
                for heading, field, order in (
                    (_("user"), f"user__{USERNAME}", "-input"),
                    (_("kind"), "kind", "-input"),
                    (_("day"), "day", "-day"),
                )
            ]
        return response  # type: ignore[no-any-return]
