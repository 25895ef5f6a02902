"""Lays out the charts of the admin and of query results. `chat_scopes/chart.html` draws them as SVG.

Positions are percentages, so a chart takes any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from django.utils.text import Truncator

COLOURS = 9  # The classes `series-0` to `series-8` of chart.css.
MOST_STEPS = 4
MOST_DOTS = 60
# An axis has room for three labels of the first length, and on a phone for two of the second.
SHORT_LABEL, LONG_LABEL = 14, 18

Series = Mapping[str, Sequence[float | None]]  # By name. A chart's only series may have the name "".
Written = Callable[[float], str]


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A bar, or a dot on a line."""

    x: float
    y: float = 0
    width: float = 0
    height: float = 0
    colour: int
    hint: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    legend: list[tuple[int, str]]  # The colour and name of each named series.
    ticks: list[tuple[float, str]] = field(default_factory=list)  # Evenly spaced, from the top down.
    labels: list[tuple[float, str]] = field(default_factory=list)  # Along the bottom.
    columns: list[Mark] = field(default_factory=list)
    lines: list[tuple[int, str]] = field(default_factory=list)  # The colour and the points of each.
    dots: list[Mark] = field(default_factory=list)
    rows: list[tuple[str, list[Mark]]] = field(default_factory=list)  # Each label with its lying bars.


class Scale:
    """From one round number to another, with zero and all the values between them."""

    def __init__(self, values: Sequence[float]) -> None:
        low, high = min([0, *values]), max([0, *values])
        least = (high - low or 1) / MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(least))
        self._step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least)
        if all(value == int(value) for value in values):
            self._step = max(self._step, 1)
        self._has_values = bool(values)
        self._bottom = math.floor(low / self._step)
        self._top = max(math.ceil(high / self._step), self._bottom + 1)

    def y(self, value: float) -> float:
        return 100 * (self._top - value / self._step) / (self._top - self._bottom)

    def ticks(self, written: Written) -> list[tuple[float, str]]:
        values = (step * self._step for step in range(self._top, self._bottom - 1, -1))
        return [(self.y(value), written(value)) for value in values] if self._has_values else [(100, "")]


def columns(labels: Sequence[str], series: Series, written: Written, *, stacked: bool) -> Chart:
    """Standing bars, for many labels in their order. The series are stacked, or else stand side by side."""
    spans = []
    for place, label in enumerate(labels):
        reached = {True: 0.0, False: 0.0}  # Above zero, and below it.
        for number, (name, values) in enumerate(series.items()):
            if value := values[place]:
                start = reached[value > 0] if stacked else 0
                reached[value > 0] += value
                spans.append((place, number, start, start + value, _hint(label, written(value), name)))
    scale, slot = Scale([span[3] for span in spans]), 100 / len(labels)
    width = 0.8 * slot / (1 if stacked else len(series))
    marks = [
        Mark(
            x=(place + 0.1) * slot + (0 if stacked else number * width),
            y=scale.y(max(start, end)),
            width=width,
            height=abs(scale.y(start) - scale.y(end)),
            colour=number % COLOURS,
            hint=hint,
        )
        for place, number, start, end, hint in spans
    ]
    along = _along([(place + 0.5) * slot for place in range(len(labels))], labels)
    return Chart(legend=_legend(series), ticks=scale.ticks(written), labels=along, columns=marks)


def rows(labels: Sequence[str], series: Series, written: Written) -> Chart:
    """Lying bars, which leave room to read every label and value."""
    low, high = min([0, *_values(series)]), max([0, *_values(series)])
    unit = 100 / (high - low or 1)

    def bar(number: int, value: float | None) -> Mark:
        size, hint = value or 0, "–" if value is None else written(value)
        return Mark(x=(min(size, 0) - low) * unit, width=abs(size) * unit, colour=number % COLOURS, hint=hint)

    bars = [[bar(*each) for each in enumerate(values)] for values in zip(*series.values(), strict=True)]
    return Chart(legend=_legend(series), rows=list(zip(labels, bars, strict=True)))


def lines(labels: Sequence[str], series: Series, written: Written, places: Sequence[float]) -> Chart:
    """`places` has a rising number for each label, such as its time."""
    scale, span = Scale(_values(series)), places[-1] - places[0]
    xs = [100 * (place - places[0]) / span if span else 50 for place in places]
    chart = Chart(legend=_legend(series), ticks=scale.ticks(written), labels=_along(xs, labels))
    for number, (name, values) in enumerate(series.items()):
        dots = [
            Mark(x=x, y=scale.y(value), colour=number % COLOURS, hint=_hint(label, written(value), name))
            for x, label, value in zip(xs, labels, values, strict=True)
            if value is not None
        ]
        chart.lines.append((number % COLOURS, " ".join(f"{dot.x:.2f},{dot.y:.2f}" for dot in dots)))
        chart.dots.extend(dots if len(dots) <= MOST_DOTS else [])
    return chart


def _values(series: Series) -> list[float]:
    return [value for values in series.values() for value in values if value is not None]


def _hint(label: str, value: str, name: str) -> str:
    return f"{label}: {value} {name}".strip()


def _legend(series: Series) -> list[tuple[int, str]]:
    return [(number % COLOURS, name) for number, name in enumerate(series) if name]


def _along(xs: Sequence[float], labels: Sequence[str]) -> list[tuple[float, str]]:
    """The first label and the last, and one in the middle if it has room."""
    if len(labels) == 1:
        return [(50, labels[0])]
    x, middle = min(zip(xs, labels, strict=True), key=lambda each: abs(each[0] - 50))
    has_room = 40 <= x <= 60 and max(map(len, (labels[0], middle, labels[-1]))) <= SHORT_LABEL
    first, last = (Truncator(label).chars(LONG_LABEL) for label in (labels[0], labels[-1]))
    return [(0, first), *([(x, middle)] if has_room else []), (100, last)]
