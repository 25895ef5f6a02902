"""Chooses the labels and the series with which a query's result is drawn as a chart."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from chat_scopes.rendering import charts
from chat_scopes.rendering.result_cells import as_number, number_writer, written
from chat_scopes.values.query_results import ResultTable

MOST_LYING_BARS = 30


class NotChartable(Exception):
    """Its message tells the model what to select instead."""


def chart_of(table: ResultTable, kind: Any) -> charts.Chart:
    """Each column of numbers is a series. So is each value of a second label, as in rows of month, status and count."""
    if kind not in ("bar", "line"):
        raise NotChartable('A chart is "bar" or "line".')
    label, group, measures = _roles(table)
    columns, rows = table["columns"], table["rows"]
    keys = [row[label] for row in rows]
    is_grouped = group is not None and len(measures) == 1 and len(set(keys)) < len(keys)
    if group is not None and is_grouped:
        names = written(columns[group], [row[group] for row in rows])
        found = {(name, row[label]): _float(row[measures[0]]) for name, row in zip(names, rows, strict=True)}
        if len(found) < len(rows):
            raise NotChartable("Select one row for each pair of labels.")
        keys = list(dict.fromkeys(keys))
        series = {name: [found.get((name, key)) for key in keys] for name in dict.fromkeys(names)}
    else:
        series = {columns[index]["name"]: [_float(row[index]) for row in rows] for index in measures}
        if len(series) < len(measures):
            raise NotChartable("Give each column of numbers a name of its own.")
    if len(series) > charts.COLOURS:
        raise NotChartable(f"A chart has at most {charts.COLOURS} series.")

    labels, write = written(columns[label], keys), _write_number
    if kind == "bar" and len(labels) * len(series) <= MOST_LYING_BARS:
        return charts.rows(labels, series, number_writer([row[index] for row in rows for index in measures]))
    if kind == "bar":
        return charts.columns(labels, series, write, stacked=is_grouped)
    places = _places(columns[label]["type"], keys)
    order = sorted(range(len(keys)), key=places.__getitem__)
    series = {name: [values[index] for index in order] for name, values in series.items()}
    return charts.lines([labels[index] for index in order], series, write, sorted(places))


def _roles(table: ResultTable) -> tuple[int, int | None, list[int]]:
    """The indexes of the labels, of a second column of labels, and of the numbers. Keys are labels only by need."""
    if not table["rows"]:
        raise NotChartable("There are no rows.")
    types = [column["type"] for column in table["columns"]]
    numbers = [index for index, name in enumerate(types) if name == "number"]
    names = [index for index, name in enumerate(types) if name not in ("number", "key")]
    keys = [index for index, name in enumerate(types) if name == "key"]
    if len(numbers) > 1 and numbers[0] == 0:  # Such as a year.
        names.insert(0, numbers.pop(0))
    labels = names + keys
    if not (labels and numbers):
        raise NotChartable("Select a column of labels or dates, and then one or more columns of numbers.")
    return labels[0], labels[1] if len(labels) > 1 else None, numbers


def _places(column_type: str, keys: list[Any]) -> list[float]:
    """Numbers and dates lie at their own distances, so that a gap shows. Other labels are evenly spaced."""
    with suppress(TypeError, ValueError):
        if column_type == "number":
            return [float(as_number(key)) for key in keys]  # type: ignore[arg-type]
        if column_type in ("date", "datetime"):
            return [(datetime.fromisoformat(key) - datetime.min).total_seconds() for key in keys]
    return list(range(len(keys)))


def _float(value: Any) -> float | None:
    number = as_number(value)
    return None if number is None else float(number)


def _write_number(number: float) -> str:
    """With only the places that it needs. Twelve digits leave out the error of a float."""
    digits = f"{number:.12g}"
    return number_writer([digits])(float(digits))
