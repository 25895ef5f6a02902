"""Reads the overview's figures. A day that is over is summed once and kept, and later its turns are only counted.

A day is one range of an index, from midnight in `TIME_ZONE`. Grouping by date in SQL would call Python for every row on
SQLite, and would need MariaDB's time zone tables. Rows are counted by the database, and not streamed to Python, because
that takes a server-side cursor, which fails behind PgBouncer.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import Case, Count, Q, QuerySet, Sum, When
from django.utils import timezone

from chat_scopes.models import AnswerRating, DayTotal, Turn, Usage
from chat_scopes.store.database import atomic
from chat_scopes.values.figures import TOKENS, Figures, Spending

DAY = timedelta(days=1)
# After midnight, rows of the day before may still be committed, or come from a process whose clock is slow.
SETTLING = timedelta(hours=1)
# The column that says on which day a row counts.
DATED_BY = {Usage: "created_at", Turn: "ended_at", AnswerRating: "rated_at"}
SPENDING: Any = Count("pk"), Count("cost"), Sum("cost"), *(Sum(name) for name in TOKENS)
ENDING = ("error_code", "error_reason", "first_text_ms")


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
        return [self._recounted(day, kept[day]) if day in summed else self._fresh(day) for day in self.dates]

    def ratings(self) -> list[Counter[str]]:
        """One for each date. They are never kept, since a user can change a rating."""
        rated = self.narrow(AnswerRating.objects.all())
        days = [When(rated_at__lt=_midnight(day + DAY), then=index) for index, day in enumerate(self.dates)]
        counts: list[Counter[str]] = [Counter() for _ in days]
        for index, rating, count in rated.annotate(day=Case(*days)).values_list("day", "rating").annotate(Count("pk")):
            counts[index][rating] = count
        return counts

    def by_user(self) -> dict[str, Spending]:
        """By username, with "" for users who are gone. It is never kept, since a kept name would outlive an erasure."""
        usage = self.narrow(Usage.objects.all()).values_list(f"user__{get_user_model().USERNAME_FIELD}")
        return {"" if name is None else str(name): _spending(*sums) for name, *sums in usage.annotate(*SPENDING)}

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Those of these rows that the period counts. They are of a table in `DATED_BY`."""
        column, start, end = DATED_BY[rows.model], _midnight(self.first), _midnight(self.last + DAY)
        return of_accounts(rows.filter(**{f"{column}__gte": start, f"{column}__lt": end}), self.accounts)

    def _recounted(self, day: date, kept: list[Figures]) -> Figures:
        """A day's kept figures, without the turns that have been deleted since. Its usage is never deleted."""
        figures, turns = Figures.total(kept), Period(day, day, self.accounts).narrow(Turn.objects.all())
        if turns.count() != figures.turns:
            figures = Figures(by_account=figures.by_account, by_model=figures.by_model)
            for code, reason, first_text_ms, count in turns.values_list(*ENDING).annotate(Count("pk")):
                figures.add_turns(count, failure_of(code, reason), first_text_ms)
        return figures

    def _fresh(self, day: date) -> Figures:
        by_account = _sum_and_keep(day) if day <= last_settled_day() else _sum(day, self.accounts)
        return Figures.total(
            each for name, each in by_account.items() if self.accounts is None or name in self.accounts
        )


def of_accounts(rows: QuerySet[Any], accounts: list[str] | None) -> QuerySet[Any]:
    """Those rows of any table that belong to these accounts. None stands for all."""
    column = "conversation__account" if hasattr(rows.model, "conversation") else "account"
    return rows if accounts is None else rows.filter(**{f"{column}__in": accounts})


def failure_of(error_code: str, error_reason: str) -> str:
    """The name under which a turn's failure is counted, or "" if it did not fail."""
    return error_reason or ("error" if error_code == "turn_failed" else error_code.removeprefix("turn_"))


def failed(turns: QuerySet[Turn], failure: str | None = None) -> QuerySet[Turn]:
    """The turns for which `failure_of` gives this name, or any."""
    if failure is None:
        return turns.exclude(error_code="")
    code = "turn_failed" if failure == "error" else f"turn_{failure}"
    return turns.filter(Q(error_reason=failure) | Q(error_reason="", error_code=code))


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
    period = Period(day, day, accounts)
    for account, model, *sums in period.narrow(Usage.objects.all()).values_list("account", "model").annotate(*SPENDING):
        by_account[account].by_model[model] = _spending(*sums)
    for account, figures in by_account.items():
        figures.by_account[account] = figures.spending
    turns = period.narrow(Turn.objects.all())
    endings = turns.values_list("conversation__account", *ENDING)
    for account, code, reason, first_text_ms, count in endings.annotate(Count("pk")):
        by_account[account].add_turns(count, failure_of(code, reason), first_text_ms)
    return by_account


def _spending(requests: int, priced: int, cost: Any, *tokens: int) -> Spending:
    """From the values of `SPENDING`."""
    return Spending(requests=requests, unpriced=requests - priced, known_cost=cost or 0, tokens=tokens)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), _zone())


def _zone() -> Any:
    return timezone.get_default_timezone() if settings.USE_TZ else None
