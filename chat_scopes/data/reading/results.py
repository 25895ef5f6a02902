"""Turns a query's result into a table of JSON values, whole or cut to what a model can be sent."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from django.db.models.expressions import Col

from chat_scopes.data.catalog import Catalog
from chat_scopes.policy.hooks import url_of
from chat_scopes.rendering.result_cells import duration_text
from chat_scopes.values.query_results import ColumnType, Origin, QueryResult, ResultColumn, ResultTable
from chat_scopes.values.text import as_text, jsonable

SHORTEST_CUT_TEXT = 200
MORE_ROWS = (
    "Only the first {count} rows are given, and there are more. Do not take them for all: count, group or filter in "
    "SQL. The user can download all rows."
)
CUT_TEXTS = "Long texts are cut. To read one, select it alone, or select a part of it."
# In this order, since a bool is also an int, and a datetime is also a date.
TYPES: dict[ColumnType, Any] = {
    "boolean": bool,
    "number": int | float | Decimal,
    "datetime": datetime,
    "date": date,
    "time": time,
    "duration": timedelta,
}
# SQLite gives the dates and times that a query computes as text, and PostgreSQL an interval with months.
WRITTEN_TYPES: dict[ColumnType, re.Pattern[str]] = {
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "datetime": re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?"),
    "duration": re.compile(r"(-?\d+ (year|mon)s? ?){1,2}([-+]?\d+ days? ?)?([-+]?\d+:\d\d:[\d.]+)?"),
}


def whole_table(catalog: Catalog, result: QueryResult) -> ResultTable:
    columns = [
        _column(name, _field(catalog, origin), [row[index] for row in result.rows])
        for index, (name, origin) in enumerate(zip(result.columns, result.origins, strict=True))
    ]
    return {"columns": columns, "rows": [[_cell(value) for value in row] for row in result.rows], "more": result.more}


def bounded_table(catalog: Catalog, result: QueryResult, characters: int) -> ResultTable:
    """As many rows as fit this size, with links to their objects, and with notes on what was cut."""
    whole = whole_table(catalog, result)
    links = [_links(catalog, result, index) for index in range(len(result.columns))]
    longest = max(characters // 2 // max(len(result.rows) * len(result.columns), 1), SHORTEST_CUT_TEXT)
    if len(as_text(whole)) > characters:
        rows = [[_cut(cell, longest) for cell in row] for row in whole["rows"]]
    else:
        rows = whole["rows"]

    def first(count: int) -> ResultTable:
        more = result.more or count < len(rows)
        table: ResultTable = {"columns": [], "rows": rows[:count], "more": more}
        for index, (column, urls) in enumerate(zip(whole["columns"], links, strict=True)):
            shown = {key: urls[key] for row in table["rows"] if (key := str(row[index])) in urls}
            table["columns"].append({**column, "links": shown} if shown else column)
        if more:
            table["notes"] = [MORE_ROWS.format(count=count)]
        if table["rows"] != whole["rows"][:count]:
            table["notes"] = [*table.get("notes", []), CUT_TEXTS]
        return table

    count = len(rows)
    while count and (size := len(as_text(first(count)))) > characters:
        count = count * characters // size
    return first(count)


def _field(catalog: Catalog, origin: Origin | None) -> Any:
    """The field whose values a column holds unchanged. A sum of a field has it as its output field, and is not that."""
    if origin is None or (table := catalog.get(origin.table)) is None:
        return None
    plain = (column for column in table.columns if isinstance(column.annotation, Col | None))
    return next((column.field for column in plain if column.source == origin.field), None)


def _column(name: str, field: Any, values: list[Any]) -> ResultColumn:
    if field is None:
        return {"name": name, "type": _type_of(values, computed=True)}
    if field.primary_key or field.is_relation:
        return {"name": name, "type": "key"}
    if field.choices:
        return {"name": name, "type": "text", "choices": str(field)}
    return {"name": name, "type": _type_of(values, computed=False)}


def _type_of(values: list[Any], *, computed: bool) -> ColumnType:
    def type_of(value: Any) -> ColumnType:
        if isinstance(value, str) and computed:
            return next((name for name, pattern in WRITTEN_TYPES.items() if pattern.fullmatch(value)), "text")
        return next((name for name, classes in TYPES.items() if isinstance(value, classes)), "text")

    found = {type_of(value) for value in values if value is not None}
    return found.pop() if len(found) == 1 else "text"


def _cell(value: Any) -> Any:
    match value:
        case datetime():
            return value.replace(tzinfo=None).isoformat(" ")  # It is in the user's zone already.
        case timedelta():
            return duration_text(value)
        case Decimal():
            return f"{value:f}"
        case float() if not Decimal(value).is_finite():
            return str(value)
        case dict() | list():
            return as_text(jsonable(value))
        case None | bool() | int() | float():
            return value
    return jsonable(str(value))


def _cut(cell: Any, longest: int) -> Any:
    if isinstance(cell, str) and len(cell) > longest:
        return f"{cell[:longest]}… [+{len(cell) - longest}]"
    return cell


def _links(catalog: Catalog, result: QueryResult, index: int) -> dict[str, str]:
    """For a column of keys: the pages of those objects that the user sees."""
    origin = result.origins[index]
    field = _field(catalog, origin)
    if not (origin and field):
        return {}
    # An inheriting model's key names two objects, its parent's and its own. Its own comes last, and wins.
    key_fields = ([field.target_field] if field.is_relation else []) + ([field] if field.primary_key else [])
    tables = {table.name: (table, key) for key in key_fields for table in catalog.of_model(key.model)}
    if field.primary_key and (own := catalog.get(origin.table)) and issubclass(own.model, field.model):
        tables[own.name] = own, field
    keys = {row[index] for row in result.rows} - {None} if key_fields else set()
    return {
        str(_cell(getattr(row, key.attname))): url
        for table, key in sorted(tables.values(), key=lambda each: each[0].name == origin.table)
        if hasattr(table.model, "get_absolute_url")
        for row in table.rows.filter(**{f"{key.attname}__in": keys})
        if (url := url_of(row))
    }
