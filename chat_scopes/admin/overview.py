"""The overview: charts by day, and the cost by user, account and model, as a page and as CSV."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format, number_format
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin.filters import RatingFilter
from chat_scopes.admin.periods import PeriodForm, usual_periods
from chat_scopes.conf import conf
from chat_scopes.models import AnswerRating, Turn, Usage
from chat_scopes.rendering import charts
from chat_scopes.rendering.spreadsheets import as_csv
from chat_scopes.store.figures import Period
from chat_scopes.transports.downloads import CsvResponse
from chat_scopes.values.figures import TOKENS, Figures, Grouping, Spending, ranked

TOP = 20
# The cost by user reads every request of the period. Past this many, the page waits until it is asked for.
MOST_READ_UNASKED = 50_000
SPENDING_COLUMNS = ("cost_usd", "requests", "requests_without_price", *TOKENS)
DAY_COLUMNS = ("turns", "median_first_text_ms", "rated_up", "rated_down")
# For each table: the name of its first column, its caption, and the link to its export.
TABLES: dict[Grouping, tuple[Any, Any, Any]] = {
    "user": (_("user"), _("Top users"), _("All users, as CSV")),
    "account": (_("account"), _("Top accounts"), _("All accounts, as CSV")),
    "model": (_("model"), _("Top models"), _("All models, as CSV")),
}

# From a model and filters, the address of that list, or "" if it may not be opened.
ListUrl = Callable[..., str]


@dataclass(frozen=True)
class Count:
    """A figure, and the address of the rows that it counts."""

    text: str
    url: str = ""


@dataclass(frozen=True)
class Panel:
    title: Any
    total: Count
    chart: charts.Chart
    legend: list[tuple[int, Count]]


def page(form: PeriodForm, request: HttpRequest, list_url: ListUrl) -> dict[str, Any]:
    """The template's context, for a valid form."""
    period, chosen = form.period(request), {name: value for name, value in form.cleaned_data.items() if value}
    rows_url = partial(list_url, **chosen)
    days = period.figures()
    whole = Figures.total(days)
    shows_users = whole.spending.requests <= MOST_READ_UNASKED or "users" in request.GET

    def rows(by: Grouping) -> list[tuple[str, list[Count]]] | None:
        if by == "user" and not shows_users:
            return None
        groups = _groups(period, whole, by)[:TOP]
        return [(name, _shown(spent, partial(rows_url, Usage, **{by: name}))) for name, spent in groups]

    return {
        "form": PeriodForm(initial=chosen),
        "query": urlencode(chosen),
        "shortcuts": [(label, urlencode(chosen | dates)) for label, dates in usual_periods()],
        "charts": _charts(period, days, whole, rows_url),
        "unpriced": whole.spending.unpriced,
        "unpriced_url": rows_url(Usage, cost__isempty=1),
        "tables": [(by, *words, rows(by)) for by, words in TABLES.items() if by != "account" or conf().ACCOUNT],
    }


def table(period: Period, by: Grouping | Literal["day"]) -> list[list[Any]]:
    """The rows of an export. Its headings are for programs, and are not translated."""
    days = period.figures()
    whole = Figures.total(days)
    if by != "day":
        return [[by, *SPENDING_COLUMNS], *([name, *_cells(spent)] for name, spent in _groups(period, whole, by))]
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


def seconds(milliseconds: float | None) -> str:
    return "–" if milliseconds is None else f"{number_format(round(milliseconds / 1000, 2), 2)} s"


def _groups(period: Period, whole: Figures, by: Grouping) -> list[tuple[str, Spending]]:
    return ranked(period.by_user() if by == "user" else whole.by_account if by == "account" else whole.by_model)


def _charts(period: Period, days: list[Figures], whole: Figures, rows_url: ListUrl) -> list[Panel]:
    labels = [date_format(day, "MONTH_DAY_FORMAT") for day in period.dates]

    def single(title: Any, total: Count, values: list[Any], written: charts.Written) -> Panel:
        return Panel(title, total, charts.columns(labels, {"": values}, written, stacked=True), [])

    def stacked(title: Any, url: str, series: dict[str, list[Any]], urls: dict[str, str]) -> Panel:
        chart = charts.columns(labels, series, _count, stacked=True)
        legend = [(colour, Count(f"{name} {_count(sum(series[name]))}", urls[name])) for colour, name in chart.legend]
        return Panel(title, Count(_count(sum(map(sum, series.values()))), url), replace(chart, legend=[]), legend)

    costs, waits = [float(day.spending.known_cost) for day in days], [day.median_wait or 0 for day in days]
    failures = {reason: [day.failures[reason] for day in days] for reason, _total in whole.failures.most_common()}
    failure_urls = {reason: rows_url(Turn, failure=reason) for reason in failures}
    rated = period.ratings()
    ratings = {str(label): [day[rating] for day in rated] for rating, label in RatingFilter.labels.items()}
    rating_urls = {str(label): rows_url(AnswerRating, rating=rating) for rating, label in RatingFilter.labels.items()}
    return [
        single(_("Turns"), Count(_count(whole.turns), rows_url(Turn)), [day.turns for day in days], _count),
        single(_("Cost"), Count(dollars(whole.spending.cost), rows_url(Usage)), costs, dollars),
        stacked(_("Failures"), rows_url(Turn, failure="any"), failures, failure_urls),
        single(_("Median time to first text"), Count(seconds(whole.median_wait), rows_url(Turn)), waits, seconds),
        stacked(_("Ratings"), rows_url(AnswerRating), ratings, rating_urls),
    ]


def _cells(spent: Spending) -> list[Any]:
    return [spent.cost, spent.requests, spent.unpriced, *spent.tokens]


def _shown(spent: Spending, usage_url: ListUrl) -> list[Count]:
    read, cached, _written_to_cache, written = spent.tokens
    return [
        Count(dollars(spent.cost)),
        Count(_count(spent.requests), usage_url()),
        Count(_count(spent.unpriced), usage_url(cost__isempty=1) if spent.unpriced else ""),
        *(Count(_count(tokens)) for tokens in (read, cached, written)),
    ]


def _count(number: float) -> str:
    return number_format(int(number), force_grouping=True)


def csv_response(name: str, rows: Iterable[Iterable[Any]]) -> HttpResponse:
    fixed = ([round(cell, 10) if isinstance(cell, Decimal) else cell for cell in row] for row in rows)
    return CsvResponse(f"{name}.csv", as_csv(fixed))
