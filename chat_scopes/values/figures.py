"""The figures of the admin's overview. Those of several days or accounts can be added up."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")

Grouping = Literal["user", "account", "model"]


class Spending(BaseModel):
    requests: int = 0
    unpriced: int = 0  # The requests that `known_cost` leaves out.
    known_cost: Decimal = Decimal(0)
    tokens: tuple[int, ...] = (0,) * len(TOKENS)

    @property
    def cost(self) -> Decimal | None:
        """None if there were requests and none has a price."""
        return None if 0 < self.requests == self.unpriced else self.known_cost

    @classmethod
    def total(cls, parts: Iterable["Spending"]) -> "Spending":
        parts = [cls(), *parts]
        return cls(
            requests=sum(part.requests for part in parts),
            unpriced=sum(part.unpriced for part in parts),
            known_cost=sum((part.known_cost for part in parts), Decimal(0)),
            tokens=tuple(map(sum, zip(*(part.tokens for part in parts), strict=True))),
        )


class Figures(BaseModel):
    turns: int = 0
    failures: Counter[str] = Field(default_factory=Counter)  # By reason.
    # How many turns had their first text after so many milliseconds, rounded to two significant digits.
    waits: Counter[int] = Field(default_factory=Counter)
    by_account: dict[str, Spending] = Field(default_factory=dict)
    by_model: dict[str, Spending] = Field(default_factory=dict)

    @property
    def spending(self) -> Spending:
        return Spending.total(self.by_model.values())

    @property
    def median_wait(self) -> int | None:
        left = self.waits.total() / 2
        for wait, count in sorted(self.waits.items()):
            if (left := left - count) <= 0:
                return wait
        return None

    def add_turns(self, count: int, failure: str, first_text_ms: int | None) -> None:
        self.turns += count
        if failure:
            self.failures[failure] += count
        if first_text_ms is not None:
            self.waits[round(first_text_ms, 2 - len(str(first_text_ms)))] += count

    @classmethod
    def total(cls, parts: Iterable["Figures"]) -> "Figures":
        parts, whole = list(parts), cls()
        for part in parts:
            whole.turns += part.turns
            whole.failures.update(part.failures)
            whole.waits.update(part.waits)
        whole.by_account = _merged(part.by_account for part in parts)
        whole.by_model = _merged(part.by_model for part in parts)
        return whole


def ranked(groups: dict[str, Spending]) -> list[tuple[str, Spending]]:
    """The dearest first."""
    return sorted(groups.items(), key=lambda group: (-group[1].known_cost, -group[1].requests, group[0]))


def _merged(tables: Iterable[dict[str, Spending]]) -> dict[str, Spending]:
    named: dict[str, list[Spending]] = {}
    for table in tables:
        for name, spending in table.items():
            named.setdefault(name, []).append(spending)
    return {name: Spending.total(parts) for name, parts in named.items()}
