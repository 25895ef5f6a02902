"""Runs a query read-only, and bounded in time and in the size of its result.

It uses the thread's own connection, so that the host's settings for the session apply, and leaves nothing set on it.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db import DataError, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.data.reading import local_times
from chat_scopes.data.reading.visible_rows import Sql

MAX_CELL_CHARACTERS = 30_000
CUT = f"... [cut after {MAX_CELL_CHARACTERS} characters]"
# A result may have this many characters, and more for each row that is allowed.
BASE_CHARACTERS, ROW_CHARACTERS = 6_000_000, 300
# SQLite builds its values in our own process, and cannot be interrupted amid one row's steps. So the more steps a query
# has, the smaller each value must be. That bounds both its memory and how far it can overrun its time limit.
SQLITE_VALUE_BYTES, SQLITE_STEPS_FOR_FULL_VALUES = 10_000_000, 40
SQLITE_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
COPY = "_copy"  # With a number, the name of a copy of a source's rows.

Fetched = tuple[list[list[Any]], bool]  # The rows, and whether there are more.


@dataclass(frozen=True, kw_only=True)
class Run:
    sql: str
    parameters: list[Any]
    columns: list[str]
    sources: list[Sql]  # The parts of `sql` that read real tables.
    sql_over_copies: str = ""  # For SQLite: `sql` with a copy in the place of each source.
    steps: int  # As `expressions` counts it.
    max_rows: int
    seconds: float

    @property
    def max_characters(self) -> int:
        return BASE_CHARACTERS + ROW_CHARACTERS * self.max_rows


def fetch(run: Run, connection: BaseDatabaseWrapper) -> Fetched:
    connection.ensure_connection()
    with connection.wrap_database_errors:
        return {"sqlite": _on_sqlite, "postgresql": _on_postgresql, "mysql": _on_mariadb}[connection.vendor](
            run, connection
        )


def is_too_big(error: Exception) -> bool:
    """Whether a value has passed SQLite's limit."""
    return getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_TOOBIG


def _on_postgresql(run: Run, connection: BaseDatabaseWrapper) -> Fetched:
    """The driver holds a whole result in memory, and a cursor would forbid parallel plans. So the SQL cuts it."""
    lengths = {name: f"coalesce(length({name}::text), 0)" for name in run.columns}
    row_length = " + ".join(f"least({length}, {MAX_CELL_CHARACTERS})" for length in lengths.values())
    # An interval with months comes as text too, since the driver would make 30 days of each.
    as_text = {
        name: f"{length} > {MAX_CELL_CHARACTERS} "
        f"OR pg_typeof({name}) = 'interval'::regtype AND {name}::text ~ 'year|mon'"
        for name, length in lengths.items()
    }
    cells = ", ".join(
        f"CASE WHEN {is_text} THEN NULL ELSE {name} END, "
        f"CASE WHEN {is_text} THEN left({name}::text, {MAX_CELL_CHARACTERS + 1}) END"
        for name, is_text in as_text.items()
    )
    sql = (
        f"SELECT {cells}, _total FROM (SELECT *, {row_length} AS _own, "
        f"sum({row_length}) OVER (ROWS UNBOUNDED PRECEDING) AS _total FROM ({run.sql}) _result "
        f"LIMIT {run.max_rows + 1}) _measured WHERE _total - _own <= %s"
    )
    with _rolled_back(connection), connection.cursor() as cursor:
        # JIT compilation cannot be interrupted.
        cursor.execute(
            "SELECT set_config('transaction_read_only', 'on', true), set_config('jit', 'off', true), "
            "set_config('statement_timeout', %s, true)",
            [str(int(run.seconds * 1000) + 1)],
        )
        cursor.execute(sql, [*run.parameters, run.max_characters])
        fetched = cursor.fetchall()
    fitting = [row for row in fetched if row[-1] <= run.max_characters]
    rows, more = _take(([cut or whole for whole, cut in zip(r[:-1:2], r[1::2], strict=True)] for r in fitting), run)
    return rows, more or len(fitting) < len(fetched)


def _on_mariadb(run: Run, connection: Any) -> Fetched:
    # By default, a recursive CTE ends after 1,000 steps with only a warning.
    limits = (
        f"SET STATEMENT max_statement_time = {max(run.seconds, 0.001):f}, max_recursive_iterations = {2**32 - 1}, "
        "optimizer_switch = 'condition_pushdown_for_derived=off,split_materialized=off' FOR "
    )
    # Inside a transaction of the host's, which cannot be made read-only, there is only the savepoint.
    is_ours = connection.get_autocommit()
    with (
        _rolled_back(connection),
        closing(connection.connection.cursor(connection.Database.cursors.SSCursor)) as cursor,
    ):
        if is_ours:
            cursor.execute("START TRANSACTION READ ONLY")
        cursor.execute(limits + run.sql, run.parameters)
        return _take(cursor, run)


def _on_sqlite(run: Run, connection: BaseDatabaseWrapper) -> Fetched:
    """There is no transaction, since beginning one takes the write lock. The authorizer refuses writes."""
    raw = connection.connection
    with suppress(sqlite3.OperationalError):  # It is there already, and cannot be replaced while a cursor is open.
        raw.create_function(local_times.SQLITE_FUNCTION, 3, local_times.convert, deterministic=True)
    needed: set[tuple[Any, ...]] = set()

    def note(action: int, table: str | None, column: str | None, *_: Any) -> int:
        needed.add((action, table, column))
        return sqlite3.SQLITE_OK

    def allow(action: int, table: str | None, column: str | None, *_: Any) -> int:
        is_harmless = action in SQLITE_READS or (action == sqlite3.SQLITE_READ and (not column or table == "json_each"))
        return sqlite3.SQLITE_OK if is_harmless or (action, table, column) in needed else sqlite3.SQLITE_DENY

    with ExitStack() as stack:
        longest = SQLITE_VALUE_BYTES * SQLITE_STEPS_FOR_FULL_VALUES // max(run.steps, SQLITE_STEPS_FOR_FULL_VALUES)
        usual = raw.getlimit(sqlite3.SQLITE_LIMIT_LENGTH)
        stack.callback(raw.setlimit, sqlite3.SQLITE_LIMIT_LENGTH, usual)
        stack.callback(raw.setlimit, sqlite3.SQLITE_LIMIT_ATTACHED, raw.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0))
        stack.callback(raw.set_authorizer, None)
        stack.enter_context(_interrupted_after(run.seconds, raw))
        cursor = stack.enter_context(connection.cursor())
        # The query may read just those real columns that the access rules and the declared columns need.
        raw.set_authorizer(note)
        for sql, parameters in [("SELECT * FROM json_each('[]')", []), *run.sources]:
            cursor.execute(f"EXPLAIN {sql}", parameters)
        raw.set_authorizer(allow)
        try:
            raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
            cursor.execute(run.sql, run.parameters)
            return _take(cursor, run)
        except DataError as error:
            if not (is_too_big(error) and run.sources):
                raise
        # The value may be a hidden one that an access rule has read. So run the rules first, without our limit.
        raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)
        cursor.execute(*_with_copies_first(run))  # This runs no further than the first row.
        raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        return _take(islice(cursor, 1, None), run)


def _with_copies_first(run: Run) -> Sql:
    """The query after one more row, for which SQLite has to copy all of the user's rows that the query reads."""
    copies = {f"{COPY}{number}": sql for number, (sql, _) in enumerate(run.sources)}
    defined = ", ".join(f"{name} AS MATERIALIZED ({sql})" for name, sql in copies.items())
    first = " + ".join(f"(SELECT count(*) FROM {name})" for name in copies) + ", NULL" * (len(run.columns) - 1)
    sql = f"WITH {defined} SELECT {first} UNION ALL SELECT * FROM ({run.sql_over_copies})"
    return sql, [each for _, parameters in run.sources for each in parameters]


@contextmanager
def _interrupted_after(seconds: float, raw: sqlite3.Connection) -> Iterator[None]:
    """From a thread, since a progress handler would have the query wait for Python's lock at every call."""
    done = threading.Event()

    def watch() -> None:
        delay = seconds
        while not done.wait(delay):
            raw.interrupt()
            delay = 0.01  # An interrupt between two statements has no effect.

    watcher = threading.Thread(target=watch, name="chat-scopes-query", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@contextmanager
def _rolled_back(connection: BaseDatabaseWrapper) -> Iterator[None]:
    with transaction.atomic(using=connection.alias):
        yield
        transaction.set_rollback(True, using=connection.alias)


def _take(found: Iterable[Sequence[Any]], run: Run) -> Fetched:
    rows: list[list[Any]] = []
    room = run.max_characters
    for row in found:
        cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in row]
        room -= sum(min(len(cell), MAX_CELL_CHARACTERS) for cell in cells if isinstance(cell, str))
        if len(rows) == run.max_rows or room < 0:
            return rows, True
        rows.append([_cut(cell) for cell in cells])
    return rows, False


def _cut(cell: Any) -> Any:
    return cell[:MAX_CELL_CHARACTERS] + CUT if isinstance(cell, str) and len(cell) > MAX_CELL_CHARACTERS else cell
