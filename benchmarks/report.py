"""Results as Markdown tables, printed as they come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median


def p95(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return ordered[int(0.95 * (len(ordered) - 1) + 0.5)]


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Round by round, so that a slow spell of the machine cancels out."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def spread(values: Sequence[float], digits: int = 2) -> str:
    low, middle, high = (f"{value:,.{digits}f}" for value in (min(values), median(values), max(values)))
    return middle if low == high else f"{middle} ({low}–{high})"


@dataclass(frozen=True)
class Target:
    what: str
    values: Sequence[float]
    limit: float
    at_least: bool = False
    digits: int = 2

    @property
    def goal(self) -> str:
        return f"{'≥' if self.at_least else '≤'} {self.limit:,g}"

    @property
    def met(self) -> bool:
        return median(self.values) >= self.limit if self.at_least else median(self.values) <= self.limit


@dataclass
class Report:
    targets: list[Target] = field(default_factory=list)

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
        print(f"### {title}\n", lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)

    def summary(self) -> None:
        rows = [(t.what, spread(t.values, t.digits), t.goal, "met" if t.met else "**missed**") for t in self.targets]
        self.table("Targets", ("What", "Measured", "Target", "Result"), rows)
