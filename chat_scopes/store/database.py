"""Connections and transactions that behave alike on SQLite, PostgreSQL and MariaDB."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import DataError, Error, InterfaceError, InternalError, OperationalError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model, QuerySet

from chat_scopes.models import database_alias

T = TypeVar("T")

# What a busy, restarting or unreachable database raises. The last is also PostgreSQL's while it is read-only.
OUTAGE = (OperationalError, InterfaceError, InternalError)
MAX_DEAD_CONNECTIONS = 100
BATCH = 500

# MariaDB's limit is at least 1 MB wherever this app can work, and a character takes up to four bytes.
ALWAYS_FITS = 250_000
ESCAPED_BYTES = b"\0\n\r\\'\"\x1a"

_sqlite_writer = threading.Lock()
_ours = ContextVar("chat_scopes_owns_connections", default=False)


class StatementTooLarge(DataError):
    """The statement was not sent, since the database would refuse it at every try."""


def connection() -> BaseDatabaseWrapper:
    return connections[database_alias()]


def in_transaction() -> bool:
    return connection().in_atomic_block


@contextmanager
def atomic() -> Iterator[None]:
    """A transaction. Begin it with a write: SQLite waits for its lock then, but fails if a reader tries to write."""
    current = connection()
    with ExitStack() as queue:
        # SQLite makes a second writer sleep and poll, so this process's writers wait in line here instead.
        # A transaction of the host's may hold the database already, and waiting inside it would deadlock.
        in_line = current.vendor == "sqlite" and not current.in_atomic_block
        if in_line:
            queue.enter_context(_sqlite_writer)
        with transaction.atomic(using=current.alias):
            if in_line:  # Let the next writer in before the other commit callbacks, which may be slow.
                current.on_commit(queue.close)
            yield


def after_commit(callback: Callable[[], Any]) -> None:
    # Django logs a failing callback by its `__qualname__`, which a `partial` lacks.
    transaction.on_commit(lambda: callback(), using=database_alias(), robust=True)


def unlocked(table: type[Model], *keys: Any) -> Collection[Any]:
    """Return those of these keys whose rows no transaction has locked, so that shared work never waits for one."""
    current = connection()
    if not current.features.has_select_for_update_skip_locked:
        return keys
    # `select_for_update` needs a transaction, and a process that froze inside it would keep the rows locked.
    rows = table._base_manager.filter(pk__in=keys).values_list("pk")
    sql, parameters = rows.query.get_compiler(current.alias).as_sql()
    with current.cursor() as cursor:
        cursor.execute(f"{sql} {current.ops.for_update_sql(skip_locked=True)}", parameters)
        return [key for (key,) in cursor]


def batches(items: list[T]) -> list[list[T]]:
    """Pieces that are short enough for one statement."""
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def key_batches(rows: QuerySet[Any], size: int = BATCH) -> Iterator[list[Any]]:
    """The keys of these rows, in order and `size` at a time. The rows may be changed or deleted along the way."""
    rest = rows
    while keys := list(rest.order_by("pk").values_list("pk", flat=True)[:size]):
        yield keys
        rest = rows.filter(pk__gt=keys[-1])


def with_connection(work: Callable[[], T], *, ping: bool = True) -> T:
    """Run work on one of our threads as Django runs a request: on a live connection that is given back afterwards.

    Without `ping`, the connection is not tried first, and the work fails if it is dead.
    """
    try:
        if ping:
            _skip_dead_connections(connection())
        wrappers = connection().execute_wrappers
        if connection().vendor == "mysql" and _check_size not in wrappers:
            wrappers.append(_check_size)
        with owning_connections():
            return work()
    except OUTAGE:
        drop_connection()
        raise
    finally:
        for opened in connections.all(initialized_only=True):
            # SQLite stays open: opening the file costs more than our queries do.
            if opened.vendor != "sqlite" or opened.errors_occurred:
                opened.close_if_unusable_or_obsolete()
            opened.queries_log.clear()


@contextmanager
def owning_connections() -> Iterator[None]:
    """Mark a request or a thread's work as ours, so that `before_waiting` may close its connections."""
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


def before_waiting() -> None:
    """Call it before waiting for the storage, a file reader or a user's turn in a queue.

    Host code that calls the service keeps its connections, since it may have a cursor or a lock open on one.
    """
    if _ours.get():
        release_connections()


def release_connections() -> None:
    """Give back this thread's connections, apart from those in a transaction. The next query takes a new one."""
    for opened in connections.all(initialized_only=True):
        # SQLite has no connections to run out of.
        if opened.vendor != "sqlite" and opened.connection and opened.get_autocommit():
            opened.close()


def drop_connection() -> None:
    """After a failover, a connection that still answers may lead to a server that takes no writes. So get a new one."""
    current: Any = connection()
    if current.vendor != "sqlite" and current.connection and not current.in_atomic_block:
        with suppress(current.Database.Error):
            current.connection.close()  # Django's own `close` would only put it back into the pool.
        with suppress(Error):
            current.close()


def _check_size(execute: Callable[..., T], sql: str, parameters: Any, many: bool, context: dict[str, Any]) -> T:
    """MariaDB and MySQL hang up on a statement past `max_allowed_packet`, which would look like an outage."""
    current = context["connection"]
    if not many and isinstance(parameters, list | tuple):
        texts = [each for each in parameters if isinstance(each, str)]
        if sum(map(len, texts)) > ALWAYS_FITS:
            data = "".join(texts).encode(errors="replace")
            escapes = len(data) - len(data.translate(None, ESCAPED_BYTES))
            size = len(sql) + len(data) + escapes + 32 * len(parameters)  # The last is for quotes, numbers and dates.
            with current.cursor() as cursor:
                cursor.execute("SELECT @@max_allowed_packet")
                (limit,) = cursor.fetchone()
            if size > limit:
                raise StatementTooLarge(f"A statement of {size} bytes is past max_allowed_packet, which is {limit}.")
    return execute(sql, parameters, many, context)


def _skip_dead_connections(current: BaseDatabaseWrapper) -> None:
    """After a database restart, a connection pool hands out each of its dead connections once."""
    if current.vendor == "sqlite":
        return
    for _ in range(MAX_DEAD_CONNECTIONS):
        current.ensure_connection()
        if current.is_usable():
            return
        current.close()


def reset_after_fork() -> None:
    """The parent may have held the lock at the moment of the fork."""
    global _sqlite_writer
    _sqlite_writer = threading.Lock()
