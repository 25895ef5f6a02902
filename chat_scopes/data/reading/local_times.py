"""Puts stored times on the user's clock inside a query, and takes them off it again to subtract them.

The zone's rules come from Python: MariaDB often has none, and PostgreSQL may lack a name that browsers use. The
session's zone is left alone, since an access rule may depend on it.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from django.db.backends.base.base import BaseDatabaseWrapper

from chat_scopes.data.reading.dialects import DIALECTS, POSTGRESQL, SQLITE, SqlDialect

SQLITE_FUNCTION = "chat_scopes_in_zone"
WEEK = 7 * 24 * 3600
# Changes of the clocks are followed between these years. Outside them, the nearest offset holds.
FIRST, LAST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1900, 2100))
# Earlier and later times often stand for "always" and "never", and would overflow if they were moved.
EARLIEST, LATEST = datetime(100, 1, 1), datetime(9999, 1, 1)


def in_zone(sql: str, connection: BaseDatabaseWrapper, zone: ZoneInfo) -> str:
    """The SQL for a stored time as a time without a zone, on the clocks of `zone`."""
    if connection.vendor == "postgresql":
        sql, stored = f"({sql} AT TIME ZONE 'UTC')", "UTC"
    else:
        stored = connection.timezone_name
    return _moved(sql, DIALECTS[connection.display_name], stored, zone.key)


def in_utc(sql: str, dialect: SqlDialect, zone: str) -> str:
    """The SQL for a time on the clocks of `zone`, in any form that the database reads, as a time in UTC."""
    if dialect is SQLITE:
        return _moved(f"strftime('%Y-%m-%d %H:%M:%f', {sql})", dialect, zone, "UTC")
    time = f"CAST({sql} AS {'TIMESTAMP' if dialect is POSTGRESQL else 'DATETIME(6)'})"
    return f"({_moved(time, dialect, zone, 'UTC')})"


def _moved(sql: str, dialect: SqlDialect, stored: str, zone: str) -> str:
    if stored == zone:
        return sql
    if dialect is SQLITE:
        return f"{SQLITE_FUNCTION}({sql}, '{stored}', '{zone}')"
    starts, shifts = _shifts(ZoneInfo(stored), ZoneInfo(zone))
    seconds = ",".join(map(str, [0, *shifts]))
    if dialect is POSTGRESQL:
        bounds = ",".join(start.isoformat() for start in starts)
        return f"{sql} + ('{{{seconds}}}'::interval[])[width_bucket({sql}, '{{{bounds}}}'::timestamp[]) + 1]"
    bounds = ",".join(str((start - datetime.min + timedelta(days=366)) // timedelta(seconds=1)) for start in starts)
    return f"{sql} + INTERVAL ELT(INTERVAL(TO_SECONDS({sql}), {bounds}) + 1, {seconds}) SECOND"


def convert(value: str | None, stored: str, zone: str) -> str | None:
    """SQLite calls this for each row."""
    with suppress(TypeError, ValueError):
        time = datetime.fromisoformat(value)  # type: ignore[arg-type]
        if EARLIEST <= time < LATEST:
            return str(time.replace(tzinfo=ZoneInfo(stored)).astimezone(ZoneInfo(zone)).replace(tzinfo=None))
    return value


@lru_cache(maxsize=100)
def _shifts(stored: ZoneInfo, zone: ZoneInfo) -> tuple[list[datetime], list[int]]:
    """The stored times from which the two zones differ by another amount, and those amounts in seconds."""
    shifts = {EARLIEST: _offset(zone, FIRST) - _offset(stored, FIRST), LATEST: 0}
    for moment in sorted({*_changes(stored), *_changes(zone)}):
        start = datetime.fromtimestamp(moment, stored).replace(tzinfo=None)
        shifts[start] = _offset(zone, moment) - _offset(stored, moment)
    starts = sorted(shifts)
    return starts, [shifts[start] for start in starts]


def _changes(zone: tzinfo) -> list[int]:
    """The moments at which a zone changes its clocks. `zoneinfo` does not list them, so they are searched for."""
    moments = []
    for week in range(FIRST, LAST, WEEK):
        before, after = week, week + WEEK
        if _offset(zone, before) != _offset(zone, after):
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if _offset(zone, middle) == _offset(zone, before) else (before, middle)
            moments.append(after)
    return moments


def _offset(zone: tzinfo, moment: int) -> int:
    return (datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()) // timedelta(seconds=1)
