"""The overview: charts by day and the top accounts and models, as a page and as CSV."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format, number_format
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import conf
from chat_scopes.policy import accounts
from chat_scopes.rendering import charts
from chat_scopes.rendering.spreadsheets import as_csv
from chat_scopes.store import figures
from chat_scopes.store.figures import Period
from chat_scopes.transports.downloads import CsvResponse
from chat_scopes.values.figures import TOKENS, Figures, Grouping, Spending

USUAL_DAYS = 30
MOST_DAYS = 366
TOP = 10
SPENDING_COLUMNS = ("cost_usd", "requests", "requests_without_price", *TOKENS)
DAY_COLUMNS = ("turns", "median_first_text_ms", "rated_up", "rated_down")
RATINGS = {"up": _("Good answer"), "down": _("Bad answer")}


@dataclass(frozen=True)
class Panel:
    title: Any
    headline: str
    chart: charts.Chart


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


def page(form: PeriodForm, request: HttpRequest) -> dict[str, Any]:
    """The template's context, for a valid form."""
    period, chosen = form.period(request), form.cleaned_data
    days = period.figures()
    whole = Figures.total(days)
    headings: dict[Grouping, Any] = {"account": _("Top accounts"), "model": _("Top models")}
    return {
        "form": PeriodForm(initial=chosen),
        "query": urlencode(chosen),
        "shortcuts": [
            (label, urlencode({**chosen, "start": str(start), "end": str(end)}))
            for label, start, end in _usual_periods()
        ],
        "charts": _charts(period, days, whole),
        "unpriced": whole.spending.unpriced,
        "tables": [
            (by, heading, [(name, _shown(spent)) for name, spent in whole.ranked(by)[:TOP]])
            for by, heading in headings.items()
            if by == "model" or conf().ACCOUNT
        ],
    }


def table(period: Period, by: Grouping | Literal["day"]) -> list[list[Any]]:
    """The rows of an export. Its headings are for programs, and are not translated."""
    days = period.figures()
    whole = Figures.total(days)
    if by != "day":
        return [[by, *SPENDING_COLUMNS], *([name, *_cells(spent)] for name, spent in whole.ranked(by))]
    reasons = sorted(whole.failures)
    rows: list[list[Any]] = [["day", *SPENDING_COLUMNS, *DAY_COLUMNS, *(f"failed_{reason}" for reason in reasons)]]
    for when, day, rated in zip(period.dates, days, period.ratings(), strict=True):
        failures = [day.failures[reason] for reason in reasons]
        rows.append([when, *_cells(day.spending), day.turns, day.median_wait, rated["up"], rated["down"], *failures])
    return rows


def dollars(amount: Decimal | float | None) -> str:
    """Small sums get more places, since most requests cost less than a cent."""
    if amount is None:
        return "–"
    places = 2 if amount >= 1 or not amount else 4 if amount >= 0.001 else 6
    return "$" + number_format(Decimal(f"{amount:.{places}f}"), places, force_grouping=True)


def _charts(period: Period, days: list[Figures], whole: Figures) -> list[Panel]:
    turns = {"": [day.turns for day in days]}
    costs = {"": [float(day.spending.known_cost) for day in days]}
    failures = {reason: [day.failures[reason] for day in days] for reason, _total in whole.failures.most_common()}
    waits = {"": [day.median_wait or 0 for day in days]}
    ratings = period.ratings()
    feedback = {str(label): [day[rating] for day in ratings] for rating, label in RATINGS.items()}
    labels = [date_format(day, "MONTH_DAY_FORMAT") for day in period.dates]

    def panel(title: Any, headline: str, series: dict[str, Any], written: charts.Written) -> Panel:
        chart = charts.columns(labels, series, written, stacked=True)
        totals = [(colour, f"{name} {written(sum(series[name]))}") for colour, name in chart.legend]
        return Panel(title, headline, replace(chart, legend=totals))

    return [
        panel(_("Turns"), _count(whole.turns), turns, _count),
        panel(_("Cost"), dollars(whole.spending.cost), costs, dollars),
        panel(_("Failures"), _count(whole.failures.total()), failures, _count),
        panel(_("Median time to first text"), _seconds(whole.median_wait), waits, _seconds),
        panel(_("Ratings"), _count(sum(day.total() for day in ratings)), feedback, _count),
    ]


def _usual_periods() -> list[tuple[Any, date, date]]:
    today = figures.today()
    end_of_last_month = today.replace(day=1) - timedelta(days=1)
    return [
        (_("Last 7 days"), today - timedelta(days=6), today),
        (_("Last 30 days"), today - timedelta(days=29), today),
        (_("This month"), today.replace(day=1), today),
        (_("Last month"), end_of_last_month.replace(day=1), end_of_last_month),
    ]


def _cells(spent: Spending) -> list[Any]:
    return [spent.cost, spent.requests, spent.unpriced, *spent.tokens]


def _shown(spent: Spending) -> list[str]:
    read, cached, _written_to_cache, written = spent.tokens
    return [dollars(spent.cost), *map(_count, (spent.requests, spent.unpriced, read, cached, written))]


def _count(number: float) -> str:
    return number_format(int(number), force_grouping=True)


def _seconds(milliseconds: float | None) -> str:
    return "–" if milliseconds is None else f"{number_format(round(milliseconds / 1000, 2), 2)} s"


def csv_response(name: str, rows: Iterable[Iterable[Any]]) -> HttpResponse:
    fixed = ([round(cell, 10) if isinstance(cell, Decimal) else cell for cell in row] for row in rows)
    return CsvResponse(f"{name}.csv", as_csv(fixed))
