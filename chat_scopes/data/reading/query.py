"""Answers one SELECT over the tables that a user sees."""

import json
import math
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.db import DatabaseError, NotSupportedError, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.conf import conf
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading import description, execution, visible_rows
from chat_scopes.data.reading.dialects import SQLITE, SqlDialect, bad_query
from chat_scopes.data.reading.names import Reading
from chat_scopes.data.reading.visible_rows import Sql
from chat_scopes.data.tables import Column, Link, Table
from chat_scopes.values.query_results import Origin, QueryResult

if TYPE_CHECKING:
    from chat_scopes.data.reading.sql import Statement

DESCRIBE = re.compile(r"\s*describe\s+(?:table\s)?(.*)", re.IGNORECASE | re.DOTALL)
QUOTED = re.compile(r"""(?<!\w)["'].*["']""", re.DOTALL)


def run_query(
    catalog: Catalog,
    sql: str,
    *,
    time_zone: str | None = None,
    max_rows: int | None = None,
    now: datetime | None = None,
) -> QueryResult:
    """Raises `Refused`, with a sentence from which a model can mend its query."""
    from chat_scopes.data.reading.sql import rewrite  # It needs sqlglot, which is in an extra.

    if asked := DESCRIBE.fullmatch(sql):
        return description.as_result(catalog, re.findall(r"\w+", asked[1]))
    zone, dialect = description.zone_of(time_zone), catalog.dialect
    max_rows = max_rows or conf().MAX_QUERY_ROWS
    statement = rewrite(sql, catalog, dialect, (now or datetime.now(zone)).astimezone(zone), max_rows + 1)
    connection = _connection(catalog, [reading.relation for reading in statement.readings])

    rows_of = {reading: visible_rows.rows_of(reading, connection) for reading in statement.readings}
    text, parameters = _filled(statement, rows_of, connection, dialect, zone)
    copies: dict[Reading, Sql] = {each: (f"SELECT * FROM {execution.COPY}{n}", []) for n, each in enumerate(rows_of)}
    run = execution.Run(
        sql=text,
        parameters=parameters,
        sql_over_copies=_filled(statement, copies, connection, dialect, zone)[0] if dialect is SQLITE else "",
        columns=[result.sql for result in statement.results],
        sources=list(rows_of.values()),
        steps=statement.steps,
        max_rows=max_rows,
        seconds=conf().MAX_QUERY_SECONDS,
    )

    began = time.monotonic()
    try:
        rows, more = execution.fetch(run, connection)
    except DatabaseError as error:
        if connection.connection is None or connection.needs_rollback or not connection.is_usable():
            raise  # The database is at fault, and not the query.
        if time.monotonic() - began >= run.seconds:
            advice = "Filter earlier, give every join a condition, or ask for less."
            raise bad_query(f"The query was stopped after {run.seconds:g} seconds. {advice}") from None
        if execution.is_too_big(error):
            advice = "Take a part of it with substr(), or write a simpler query."
            raise bad_query(f"A text is too big to read, build or search. {advice}") from None
        raise bad_query(f"{dialect.title} refused the query: {_complaint(error, statement, sql)}") from None

    columns = [result.column for result in statement.results]
    return QueryResult(
        columns=[result.name for result in statement.results],
        rows=[[_typed(cell, column, zone) for cell, column in zip(row, columns, strict=True)] for row in rows],
        more=more,
        origins=[Origin(column.table, column.source) if column else None for column in columns],
    )


def _filled(
    statement: "Statement",
    rows_of: dict[Reading, Sql],
    connection: BaseDatabaseWrapper,
    dialect: SqlDialect,
    zone: ZoneInfo,
) -> Sql:
    """The statement with these rows in the place of each table."""
    text, parameters = "", []
    for part in statement.parts:
        if isinstance(part, str):
            text += part.replace("%", "%%")
        else:
            rows_sql, rows_parameters = rows_of[part]
            text += visible_rows.as_subquery(part, rows_sql, connection, dialect, zone, barrier=statement.needs_barrier)
            parameters += rows_parameters
    return text, parameters


def _connection(catalog: Catalog, relations: list[Table | Link]) -> BaseDatabaseWrapper:
    tables = [relation.owner if isinstance(relation, Link) else relation for relation in relations]
    first, *others = tables or [catalog.first]
    for other in others:
        if other.home != first.home:
            raise bad_query(f"{first.name} and {other.name} are in different databases. Query each by itself.")
    connection = connections[first.allowed.db]
    if connection.display_name != catalog.dialect.title:
        raise TypeError(f"{first.name} is in {connection.display_name}, unlike the other tables of its DATA")
    return connection


def _complaint(error: DatabaseError, statement: "Statement", sql: str) -> str:
    """The database's message. It may quote a hidden value, so only quotations of the model's words are kept."""
    details = getattr(error.__cause__, "diag", None)
    message = statement.in_models_names(str(getattr(details, "message_primary", None) or error.args[-1]))
    known = set(re.findall(r"\w+", " ".join([sql, "in and clause", *statement.names.values()]).lower()))
    if not isinstance(error, NotSupportedError):
        message = QUOTED.sub(lambda q: q[0] if set(re.findall(r"\w+", q[0].lower())) <= known else "(a value)", message)
    return (
        f"{message[:500].rstrip('.')}. {statement.in_models_names(getattr(details, 'message_hint', '') or '')}".strip()
    )


def _typed(cell: Any, column: Column | None, zone: ZoneInfo) -> Any:
    """The same Python value from each database, as far as the column's type is known."""
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return str(cell)
        if not column:
            return float(f"{cell:.15g}")  # Further digits are noise, as in SQLite's sums of decimals.
    if column and cell is not None:
        with suppress(ValueError, TypeError, ArithmeticError):  # The cell was cut, or SQLite holds anything in it.
            cell = _as_declared(cell, column)
    return cell.replace(tzinfo=zone) if isinstance(cell, datetime) else cell


def _as_declared(cell: Any, column: Column) -> Any:
    match column.type, cell:
        case "boolean", int():
            return bool(cell)
        case "decimal", float() | int():
            places = getattr(column.field, "decimal_places", None)
            return Decimal(str(cell) if places is None else f"{cell:.{places}f}")
        case "date", str():
            return date.fromisoformat(cell)
        case "datetime", str():
            return datetime.fromisoformat(cell)
        case "time", str():
            return time_of_day.fromisoformat(cell)
        case "time", timedelta():
            return (datetime.min + cell).time()
        case "duration", float():
            return timedelta(seconds=cell)
        case "uuid", str():
            return UUID(cell)
        case "json", str():
            return json.loads(cell)
    return cell
