"""Lays out a small bar chart, with one column for each day. `admin/chat_scopes/chart.html` draws it as SVG."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from django.utils.formats import date_format
from django.utils.functional import Promise

COLOURS = 9  # The classes `series-0` to `series-8` of overview.css.


@dataclass(frozen=True, kw_only=True)
class Bar:
    """`column` counts days. `top` and `height` are percentages of the chart's height."""

    column: int
    top: float
    height: float
    colour: int
    hint: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    headline: str
    peak: str  # The value at the top of the chart.
    dates: Sequence[date]
    bars: list[Bar]
    legend: list[tuple[int, str, str]]  # The colour, name and total of each named series.


def chart(
    title: str | Promise,
    headline: str,
    dates: Sequence[date],
    series: Mapping[str, Sequence[float]],
    written: Callable[[float], str],
) -> Chart:
    """The series are stacked. A chart's only series may have the name "", and then needs no legend."""
    peak = max(map(sum, zip(*series.values(), strict=True)), default=0)
    bars = []
    for column, day in enumerate(dates):
        top = 100.0
        for number, (name, values) in enumerate(series.items()):
            if value := values[column]:
                height = 100 * value / peak
                top -= height
                hint = f"{date_format(day)}: {written(value)} {name}".strip()
                bars.append(Bar(column=column, top=top, height=height, colour=number % COLOURS, hint=hint))
    legend = [(number % COLOURS, name, written(sum(series[name]))) for number, name in enumerate(series) if name]
    return Chart(title=str(title), headline=headline, peak=written(peak), dates=dates, bars=bars, legend=legend)
