"""The SQL that stands for a declared table in a query: the user's rows, each once, behind a barrier.

Without the barrier, a database may run the model's expressions on a row before the access rule has excluded it, and
an error or a delay would tell of that row. A query that only lists or totals one table's columns has no such
expression, so it goes without the barrier, and the database can use its indexes and parallel plans.
"""

from typing import Any
from zoneinfo import ZoneInfo

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import ForeignKey, OneToOneRel, QuerySet
from django.db.models.functions.datetime import TruncBase

from chat_scopes.data.reading.dialects import POSTGRESQL, SQLITE, SqlDialect
from chat_scopes.data.reading.local_times import in_zone
from chat_scopes.data.reading.names import Reading
from chat_scopes.data.tables import Column, Link, Table

Sql = tuple[str, list[Any]]  # With its parameters.


def rows_of(reading: Reading, connection: BaseDatabaseWrapper) -> Sql:
    """The user's rows as Django selects them, with only the columns that are needed."""
    relation = reading.relation
    if isinstance(relation, Link):
        return _compiled(relation.pairs, connection)
    columns = {column.name: column for column in (relation.columns[0], *reading.used.values())}
    if _repeats_no_row(relation.allowed):
        return _compiled(relation.annotated.order_by().values(*columns), connection)
    if not any(column.annotation for column in columns.values()):
        return _compiled(relation.rows.order_by().values(*columns), connection)
    # Only the host's queryset has the annotations, so its repeated rows are dropped afterwards.
    sql, parameters = _compiled(relation.annotated.values(*columns), connection)
    key = connection.ops.quote_name(relation.columns[0].name)
    numbered = f"SELECT _all.*, ROW_NUMBER() OVER (PARTITION BY _all.{key}) AS _copy FROM ({sql}) _all"
    return f"SELECT * FROM ({numbered}) _numbered WHERE _copy = 1", parameters


def as_subquery(
    reading: Reading, rows: str, connection: BaseDatabaseWrapper, dialect: SqlDialect, zone: ZoneInfo, *, barrier: bool
) -> str:
    """`rows` as a subquery with our names for its columns, and with the values that the model was told of."""

    def stored(column: Column) -> str:
        return f"_rows.{connection.ops.quote_name(_alias(reading.relation, column))}"

    selected = [
        f"{_presented(column, stored(column), connection, dialect, zone)} AS {name}"
        for name, column in reading.used.items()
    ]
    keys = " AND ".join(f"{stored(column)} IN ({values.replace('%', '%%')})" for column, values in reading.keys)
    ending = (keys and f" WHERE {keys}") + (f" {dialect.barrier}" if barrier else "")
    return f"(SELECT {', '.join(selected) or 1} FROM ({rows}) _rows{ending})"


def _alias(relation: Table | Link, column: Column) -> str:
    return relation.paths[relation.columns.index(column)] if isinstance(relation, Link) else column.name


def _presented(column: Column, sql: str, connection: BaseDatabaseWrapper, dialect: SqlDialect, zone: ZoneInfo) -> str:
    match column.type:
        case "datetime" if not isinstance(column.annotation, TruncBase):  # Django has converted that one.
            return in_zone(sql, connection, zone)
        case "decimal" if dialect is SQLITE:  # It stores 10.00 as an integer, and would divide it as one.
            return f"CAST({sql} AS REAL)"
        case "duration" if dialect is not POSTGRESQL:  # Django stores microseconds.
            return f"{sql} / 1e6"
        case "uuid" if not connection.features.has_native_uuid_field:
            groups = [f"substr({sql}, {start}, {n})" for start, n in ((1, 8), (9, 4), (13, 4), (17, 4), (21, 12))]
            return " || '-' || ".join(groups) if dialect is SQLITE else "concat({})".format(", '-', ".join(groups))
        case "address" if dialect is POSTGRESQL:
            return f"host({sql})"
        case "binary":
            return f"length({sql})"
    return sql


def _repeats_no_row(allowed: QuerySet[Any]) -> bool:
    """Whether the queryset can be read as it is, which spares the database a join of the table with itself."""
    query = allowed.query
    if query.combinator or query.is_sliced or query.distinct or query.extra_tables or query.group_by:
        return False
    joins = (getattr(table, "join_field", None) for table in query.alias_map.values())
    return all(isinstance(field, ForeignKey | OneToOneRel | None) for field in joins)


def _compiled(rows: QuerySet[Any], connection: BaseDatabaseWrapper) -> Sql:
    sql, parameters = rows.query.get_compiler(connection=connection, elide_empty=False).as_sql(with_col_aliases=True)
    return sql, list(parameters)
