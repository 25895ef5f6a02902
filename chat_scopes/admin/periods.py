"""The days that a page shows. The overview and the lists share them, so that a count and its rows agree."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from chat_scopes.policy import accounts
from chat_scopes.store import figures
from chat_scopes.store.figures import Period

USUAL_DAYS = 30
MOST_DAYS = 366


class PeriodForm(forms.Form):
    start = forms.DateField(label=_("From"), required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    end = forms.DateField(label=_("To"), required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    account = forms.CharField(label=_("account"), required=False, widget=forms.TextInput({"list": "chat-accounts"}))

    def clean(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        if any(not 1970 <= day.year < 9999 for day in (chosen.get("start"), chosen.get("end")) if day):
            raise forms.ValidationError(forms.DateField.default_error_messages["invalid"])
        end = chosen.get("end") or figures.today()
        start = chosen.get("start") or end - timedelta(days=USUAL_DAYS - 1)
        if not 0 <= (end - start).days < MOST_DAYS:
            sentence = _("Choose from 1 to %(count)d days, with the earlier date first.")
            raise forms.ValidationError(sentence, params={"count": MOST_DAYS})
        return {**chosen, "start": start, "end": end}

    def period(self, request: HttpRequest) -> Period:
        """The chosen days and account, within what this member of staff may see."""
        chosen, visible = self.cleaned_data, accounts.visible_to(request)
        if name := chosen["account"]:
            visible = [name] if visible is None or name in visible else []
        return Period(chosen["start"], chosen["end"], visible)


class PeriodFilter(admin.ListFilter):
    """Takes the overview's `start` and `end`."""

    title = _("period")

    def __init__(self, request: HttpRequest, params: dict[str, Any], model: Any, model_admin: Any) -> None:
        super().__init__(request, params, model, model_admin)
        self.chosen = {name: params.pop(name)[-1] for name in self.expected_parameters() if name in params}
        self.period: Period | None = None
        if self.chosen:
            if not (form := PeriodForm(self.chosen)).is_valid():
                raise IncorrectLookupParameters(form.errors.as_text())
            self.period = form.period(request)

    def expected_parameters(self) -> list[Any]:
        return ["start", "end"]

    def has_output(self) -> bool:
        return True

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return self.period.narrow(queryset) if self.period else queryset

    def choices(self, changelist: Any) -> Iterator[Any]:
        offered = [(_("Any date"), {}), *usual_periods()]
        if self.period and self.chosen not in [days for _label, days in offered]:
            offered.append((f"{date_format(self.period.first)} – {date_format(self.period.last)}", self.chosen))
        for label, days in offered:
            query = changelist.get_query_string(days, self.expected_parameters())
            yield {"selected": days == self.chosen, "query_string": query, "display": label}


def usual_periods() -> list[tuple[Any, dict[str, str]]]:
    """Each has a label, and its days as query parameters."""
    today = figures.today()
    end_of_last_month = today.replace(day=1) - timedelta(days=1)
    periods = [
        (_("Today"), today, today),
        (_("Last 7 days"), today - timedelta(days=6), today),
        (_("Last 30 days"), today - timedelta(days=29), today),
        (_("This month"), today.replace(day=1), today),
        (_("Last month"), end_of_last_month.replace(day=1), end_of_last_month),
    ]
    return [(label, {"start": str(start), "end": str(end)}) for label, start, end in periods]
