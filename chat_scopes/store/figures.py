"""Reads the overview's figures. A day that is over is summed once and kept, so only today's rows are read again.

A day is one range of an index, from midnight in `TIME_ZONE`. Grouping by date in SQL would call Python for every row on
SQLite, and would need MariaDB's time zone tables. Rows are counted by the database, and not streamed to Python, because
that takes a server-side cursor, which fails behind PgBouncer.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Case, Count, QuerySet, Sum, When
from django.utils import timezone

from chat_scopes.models import AnswerRating, DayTotal, Turn, Usage
from chat_scopes.store.database import atomic
from chat_scopes.values.figures import TOKENS, Figures, Spending

DAY = timedelta(days=1)
# After midnight, rows of the day before may still be committed, or come from a process whose clock is slow.
SETTLING = timedelta(hours=1)


@dataclass(frozen=True)
class Period:
    """The days from `first` to `last`, both included, for these accounts. None stands for all."""

    first: date
    last: date
    accounts: list[str] | None

    @property
    def dates(self) -> list[date]:
        return [self.first + number * DAY for number in range((self.last - self.first).days + 1)]

    def figures(self) -> list[Figures]:
        """One for each date."""
        rows = DayTotal.objects.filter(day__range=(self.first, self.last))
        summed = set(rows.filter(all_accounts=True).values_list("day", flat=True))
        wanted = of_accounts(rows.filter(all_accounts=self.accounts is None), self.accounts)
        kept = defaultdict(list)
        for day, stored in wanted.values_list("day", "figures"):
            kept[day].append(Figures.model_validate_json(stored))
        return [Figures.total(kept[day] if day in summed else self._fresh(day)) for day in self.dates]

    def ratings(self) -> list[Counter[str]]:
        """One for each date. They are never kept, since a user can change a rating."""
        rated = of_accounts(_within(AnswerRating, "rated_at", self.first, self.last), self.accounts)
        days = [When(rated_at__lt=_midnight(day + DAY), then=index) for index, day in enumerate(self.dates)]
        counts: list[Counter[str]] = [Counter() for _ in days]
        for index, rating, count in rated.annotate(day=Case(*days)).values_list("day", "rating").annotate(Count("pk")):
            counts[index][rating] = count
        return counts

    def _fresh(self, day: date) -> list[Figures]:
        by_account = _sum_and_keep(day) if day <= last_settled_day() else _sum(day, self.accounts)
        return [each for name, each in by_account.items() if self.accounts is None or name in self.accounts]


def of_accounts(rows: QuerySet[Any], accounts: list[str] | None) -> QuerySet[Any]:
    """Those rows of any table that belong to these accounts. None stands for all."""
    column = "conversation__account" if hasattr(rows.model, "conversation") else "account"
    return rows if accounts is None else rows.filter(**{f"{column}__in": accounts})


def today() -> date:
    return datetime.now(_zone()).date()


def last_settled_day() -> date:
    return (datetime.now(_zone()) - SETTLING).date() - DAY


def keep(day: date) -> None:
    """Sum a settled day ahead of the first visit to the overview."""
    if not DayTotal.objects.filter(day=day, all_accounts=True).exists():
        _sum_and_keep(day)


def forget() -> None:
    """Call this after changing old rows. Their days are summed again when they are next shown."""
    with atomic():
        DayTotal.objects.all().delete()


def _sum_and_keep(day: date) -> dict[str, Figures]:
    """Several processes may do this at once, and the first one's rows stay."""
    by_account = _sum(day, None)
    if by_account:
        rows = [DayTotal(day=day, all_accounts=True, figures=Figures.total(by_account.values()).model_dump_json())]
        rows += [DayTotal(day=day, account=name, figures=each.model_dump_json()) for name, each in by_account.items()]
        with atomic():
            DayTotal.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
    return by_account


def _sum(day: date, accounts: list[str] | None) -> dict[str, Figures]:
    by_account: defaultdict[str, Figures] = defaultdict(Figures)
    usage = of_accounts(_within(Usage, "created_at", day, day), accounts).values_list("account", "model")
    sums: Any = Count("pk"), Count("cost"), Sum("cost"), *(Sum(name) for name in TOKENS)
    for account, model, requests, priced, cost, *tokens in usage.annotate(*sums):
        spent = Spending(requests=requests, unpriced=requests - priced, known_cost=cost or 0, tokens=tuple(tokens))
        by_account[account].by_model[model] = spent
    for account, figures in by_account.items():
        figures.by_account[account] = figures.spending
    turns = of_accounts(_within(Turn, "ended_at", day, day), accounts)
    endings = turns.values_list("conversation__account", "error_code", "error_reason", "first_text_ms")
    for account, code, reason, first_text_ms, count in endings.annotate(Count("pk")):
        failure = reason or ("error" if code == "turn_failed" else code.removeprefix("turn_"))
        by_account[account].add_turns(count, failure, first_text_ms)
    return by_account


def _within(table: Any, column: str, first: date, last: date) -> QuerySet[Any]:
    start, end = _midnight(first), _midnight(last + DAY)
    rows: QuerySet[Any] = table.objects.filter(**{f"{column}__gte": start, f"{column}__lt": end})
    return rows


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), _zone())


def _zone() -> Any:
    return timezone.get_default_timezone() if settings.USE_TZ else None
