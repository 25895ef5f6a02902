"""Reads the `FIELDS` of an object as JSON values for a model, and cuts them to fit. Whatever is cut says so."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import islice
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Choices, Manager, Model, QuerySet
from django.db.models.query import RawQuerySet
from django.utils import timezone

from chat_scopes.values.text import BYTES_PER_TOKEN, shorten, storable
from chat_scopes.values.tracebacks import for_log

logger = logging.getLogger("chat_scopes")

MAX_ROWS = 1000  # Of one relation or other collection.
SMALLEST_SHARE = 25  # Tokens.
UNREADABLE = "[This value could not be read.]"


@dataclass(frozen=True)
class Rows:
    """The start of a collection. `total` is None if an iterator has more."""

    first: list[Any]
    total: int | None


def read(scope: Model, names: Sequence[str], zone: tzinfo) -> dict[str, Any]:
    """This uses the database. Give the result to `as_json`."""
    values = {}
    for name in names:
        try:
            display = getattr(scope, f"get_{name}_display", None)
            values[name] = _plain(display() if display else getattr(scope, name), zone)
        except ObjectDoesNotExist:  # As for the far side of a one-to-one field.
            values[name] = None
        except Exception as error:
            logger.error("%s.%s, which is in FIELDS, could not be read\n%s", scope._meta.label, name, for_log(error))
            values[name] = UNREADABLE
    return values


def as_json(values: dict[str, Any], tokens: int) -> str:
    return storable(_json(_shared(values, tokens)))


def _plain(value: Any, zone: tzinfo) -> Any:
    match value:
        case Choices():
            return str(value.label)
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            return format(value, "f")
        case datetime():  # With `USE_TZ` off, times are in the site's zone.
            aware = timezone.make_aware(value, timezone.get_default_timezone()) if timezone.is_naive(value) else value
            try:
                return aware.astimezone(zone).isoformat(" ", "seconds")
            except OverflowError:  # `datetime.max` often stands for "never".
                return aware.isoformat(" ", "seconds")
        case timedelta():  # Python would write an hour less as "-1 day, 23:00:00".
            return f"minus {-value}" if value.days < 0 else str(value)
        case bytes() | bytearray() | memoryview():
            return f"[{len(value)} bytes of binary data]"
        case Mapping():
            return {str(_plain(key, zone)): _plain(item, zone) for key, item in value.items()}
        case Manager():
            return _plain(value.all(), zone)
        case QuerySet():
            first = list(value[:MAX_ROWS])
            return Rows([_plain(row, zone) for row in first], value.count() if len(first) == MAX_ROWS else len(first))
        case list() | tuple() | Set() | ValuesView() | RawQuerySet():
            rows = list(value)
            return Rows([_plain(row, zone) for row in rows[:MAX_ROWS]], len(rows))
        case Iterator():
            rows = list(islice(value, MAX_ROWS + 1))
            return Rows([_plain(row, zone) for row in rows[:MAX_ROWS]], len(rows) if len(rows) <= MAX_ROWS else None)
    return str(value)  # Of an instance too: its fields may be secret.


def _fitted(value: Any, tokens: int) -> Any:
    size = _tokens(value)
    if size <= tokens:
        return value
    if isinstance(value, str):  # JSON's escapes take room too.
        return shorten(value, tokens * len(value.encode(errors="replace")) // (size * BYTES_PER_TOKEN))
    if isinstance(value, Rows):
        return Rows(_first(value.first, tokens) or [_fitted(row, tokens) for row in value.first[:1]], value.total)
    if not isinstance(value, dict):
        return value
    if len(value) * SMALLEST_SHARE <= tokens:
        return _shared(value, tokens)
    entries = _first(list(value.items()), tokens)
    return {**dict(entries), "...": _note(len(entries), len(value))}


def _shared(values: dict[str, Any], tokens: int) -> dict[str, Any]:
    """Share the room evenly. Small values come first, so that the large ones get what those leave."""
    fitted = {}
    tokens -= _tokens(list(values))
    for done, name in enumerate(sorted(values, key=lambda name: _tokens(values[name]))):
        fitted[name] = _fitted(values[name], max(tokens // (len(values) - done), SMALLEST_SHARE))
        tokens -= _tokens(fitted[name])
    return {name: fitted[name] for name in values}


def _first(rows: list[Any], tokens: int) -> list[Any]:
    """As many whole rows as fit."""
    for index, row in enumerate(rows):
        if (tokens := tokens - _tokens(row)) < 0:
            return rows[:index]
    return rows


def _tokens(value: Any) -> int:
    """A value's size in tokens, counting the comma that follows it."""
    return len(_json(value).encode(errors="replace")) // BYTES_PER_TOKEN + 1


def _json(value: Any) -> str:
    return json.dumps(value, default=_listed, ensure_ascii=False)


def _listed(rows: Rows) -> list[Any]:
    return rows.first if len(rows.first) == rows.total else [*rows.first, _note(len(rows.first), rows.total)]


def _note(given: int, total: int | None) -> str:
    return f"[Only the first {given} of {total or f'more than {MAX_ROWS}'} are given.]"
