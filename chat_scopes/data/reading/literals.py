"""Reads a quoted text as the date, boolean or UUID that it is compared with.

SQLite and MariaDB accept any text there, and silently find the wrong rows. PostgreSQL ignores an offset, and takes
'today' from the server's clock.
"""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime, time, tzinfo
from uuid import UUID

from sqlglot import exp

from chat_scopes.data.reading.dialects import bad_query
from chat_scopes.data.reading.grammar import Node

TIMES = ("date", "datetime")
COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)
CAST_TYPES = {"DATE": "date", "DATETIME": "datetime", "TIMESTAMP": "datetime"}
FUNCTION_TYPES = {
    **dict.fromkeys(["date", "curdate", "last_day", "make_date", "to_date"], "date"),
    **dict.fromkeys(["datetime", "now", "timestamp", "date_add", "date_sub", "adddate", "subdate"], "datetime"),
}
# These give the type of their arguments.
PICKING = {"coalesce", "first_value", "greatest", "ifnull", "lag", "last_value", "lead", "least", "max", "min"}
BOOLEANS = {"true": "1", "t": "1", "1": "1", "false": "0", "f": "0", "0": "0"}

RESULT_TYPE = "result_type"  # In the `meta` of a subquery that has been written: the type of its first column.

TypeOfColumn = Callable[[exp.Column], str | None]


def type_of(node: Node, of_column: TypeOfColumn) -> str | None:
    """An expression's type, in the words of `tables.FIELD_TYPES`. None where that is not plain to see.

    The start of a day is a "date" even if the database makes it a timestamp, so that two are whole days apart.
    """
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    match node:
        case exp.Column() if not node.is_star:
            return of_column(node)
        case exp.Paren() | exp.Window() | exp.Filter():
            return type_of(node.this, of_column)
        case exp.Subquery():
            return node.meta.get(RESULT_TYPE)
        case exp.Case():
            return _shared_type(
                [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")], of_column
            )
        case exp.Cast() if (cast := CAST_TYPES.get(node.to.this.name)) in TIMES:
            return "date" if type_of(node.this, of_column) == "date" else cast
        case exp.CurrentDate():
            return "date"
        case exp.CurrentTimestamp() | exp.Localtimestamp():
            return "datetime"
        case exp.Add() | exp.Sub() if isinstance(node.expression, exp.Interval) or node.expression.is_number:
            if (moved := type_of(node.this, of_column)) in TIMES:
                is_by_days = node.expression.is_number or _is_whole_days(node.expression.text("unit"))
                return moved if is_by_days else "datetime"
        case exp.Anonymous(expressions=[unit, moment]) if name == "date_trunc":
            if type_of(moment, of_column) in TIMES:
                return "date" if _is_whole_days(unit.name) else "datetime"
        case exp.Anonymous() if name in PICKING:
            return _shared_type(node.expressions, of_column)
    return FUNCTION_TYPES.get(name)


def _is_whole_days(unit: str) -> bool:
    return unit.lower().removesuffix("s") in ("day", "week", "month", "quarter", "year", "decade", "century")


def _shared_type(options: list[Node | None], of_column: TypeOfColumn) -> str | None:
    typed = [each for each in options if each and not (each.is_number or isinstance(each, exp.Null))]
    types = {type_of(each, of_column) for each in typed}
    return types.pop() if len(types) == 1 else None


def expected_type(literal: Node, of_column: TypeOfColumn) -> str | None:
    """The type of what a text is compared with or cast to."""
    parent = literal.parent
    if isinstance(parent, COMPARISONS):
        other = parent.expression if literal is parent.this else parent.this
        return other and type_of(other, of_column)
    if isinstance(parent, exp.Anonymous) and parent.name.lower() in ("date", "age"):
        return "datetime" if literal is parent.expressions[0] or parent.name.lower() == "age" else None
    return type_of(parent, of_column) if isinstance(parent, exp.Cast) else None


def spelled(text: str, expected: str | None, zone: tzinfo | None) -> str:
    """The text as the tables spell a value of this type, since SQLite compares the two as texts."""
    if expected == "boolean":
        if text.lower() not in BOOLEANS:
            raise bad_query(f"'{text[:80]}' is not a boolean. Write TRUE or FALSE.")
        return BOOLEANS[text.lower()]
    if expected in TIMES and not re.match(r"\d{4}-\d\d-\d\d", text):
        advice = "Write 'YYYY-MM-DD' or 'YYYY-MM-DD HH:MM:SS', count from current_date, or use IS NULL."
        raise bad_query(f"'{text[:80]}' is not a date. {advice}")
    with suppress(ValueError, OverflowError):
        if expected == "uuid":
            return str(UUID(text))
        if expected in TIMES:
            moment = datetime.fromisoformat(text)
            moment = (moment.astimezone(zone) if moment.tzinfo else moment).replace(tzinfo=None)
            return str(moment.date() if expected == "date" and moment.time() == time() else moment)
    return text


def sqlite_knows(*, pattern: str = "%Y", moment: str | int = 2451545, modifier: str = "+0 days") -> bool:
    """SQLite's date functions give NULL for a text that they do not know, and which they know varies by version."""
    with closing(sqlite3.connect(":memory:")) as scratch:
        return bool(scratch.execute("SELECT strftime(?, ?, ?) IS NOT NULL", [pattern, moment, modifier]).fetchone()[0])
