"""Writes the cells of a query's result in the reader's language and formats."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist
from django.utils.formats import get_format, localize, number_format
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy

from chat_scopes.values.query_results import ResultColumn, ResultTable

MOST_PLACES = 6
MOST_DIGITS = 12  # A number with more of both was computed, as an average is.
GROUPED_FROM = 10_000  # A smaller whole number may be a year.
LARGEST_EXPONENT = 40
PARSERS: dict[str, Callable[[str], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}
# By the word that Python or PostgreSQL has for each.
DURATION_UNITS = {
    "year": ngettext_lazy("%d year", "%d years"),
    "mon": ngettext_lazy("%d month", "%d months"),
    "day": ngettext_lazy("%d day", "%d days"),
}


@dataclass(frozen=True)
class Cell:
    text: str
    type: str
    url: str | None


def shown_rows(table: ResultTable) -> list[tuple[Cell, ...]]:
    columns = []
    for index, column in enumerate(table["columns"]):
        values, links = [row[index] for row in table["rows"]], column.get("links", {})
        cells = zip(written(column, values), values, strict=True)
        columns.append([Cell(text, column["type"], links.get(str(value))) for text, value in cells])
    return list(zip(*columns, strict=True))


def written(column: ResultColumn, values: list[Any]) -> list[str]:
    """A value that is not of its column's type stays as it is, since `TOOL_VIEW` may have replaced it."""
    labels, write_number = choice_labels(column), number_writer(values)

    def write(value: Any) -> str:
        if str(value) in labels:
            return labels[str(value)]
        if value is None:
            return "–"
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        if column["type"] == "number" and (number := as_number(value)) is not None:
            return write_number(number)
        if column["type"] == "duration":
            return duration_in_words(str(value))
        if column["type"] in PARSERS:
            with suppress(ValueError):
                return str(localize(PARSERS[column["type"]](str(value))))
        return str(value)

    return list(map(write, values))


def duration_text(duration: timedelta) -> str:
    """Python would write an hour less than none as "-1 day, 23:00:00"."""
    return f"-{-duration}" if duration < timedelta() else str(duration)


def duration_in_words(text: str) -> str:
    text = re.sub(r"(?<=:\d\d)\.(\d*?[1-9])0*$", lambda found: get_format("DECIMAL_SEPARATOR") + found[1], text)
    return re.sub(r"(\d{1,9}) (year|mon|day)s?\b", lambda found: DURATION_UNITS[found[2]] % int(found[1]), text)


def choice_labels(column: ResultColumn) -> dict[str, str]:
    """Empty for a column without choices, and for a field that the site no longer has."""
    if "choices" not in column:
        return {}
    model, _dot, name = column["choices"].rpartition(".")
    try:
        field: Any = apps.get_model(model)._meta.get_field(name)
    except (LookupError, FieldDoesNotExist):
        return {}
    return {str(value): str(label) for value, label in field.flatchoices}


def as_number(value: Any) -> Decimal | None:
    """None for what is no number, or is too large or too small to write out."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= LARGEST_EXPONENT else None


def number_writer(values: list[Any]) -> Callable[[Decimal | float], str]:
    """Writes all of these numbers with the same places. Long fractions, as of an average, are rounded."""
    numbers = [number for number in map(as_number, values) if number is not None]
    places = max([0, *(-int(number.as_tuple().exponent) for number in numbers)])
    if places > MOST_PLACES and any(len(number.as_tuple().digits) > MOST_DIGITS for number in numbers):
        # The smallest number keeps three digits.
        places = max([2, *(2 - number.adjusted() for number in numbers if number)])
    grouped = places > 0 or any(abs(number) >= GROUPED_FROM for number in numbers)

    def write(number: Decimal | float) -> str:
        digits = f"{number:.{places}f}"
        return number_format(digits, places, force_grouping=True) if grouped else digits

    return write
