"""Cursors, as they come back from clients."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import Page

T = TypeVar("T")


def bad_cursor() -> Refused:
    return Refused("invalid_message", _("That is not a cursor that this list gave out."), field="before")


def number(cursor: str | None) -> int | None:
    if not cursor:
        return None
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor)


def page_by_id(rows: QuerySet[Any], before: str | None, size: int, shape: Callable[[Any], T]) -> Page[T]:
    """Newest first."""
    if (last := number(before)) is not None:
        rows = rows.filter(pk__lt=last)
    found = list(rows.order_by("-pk")[: size + 1])
    return Page(results=[shape(row) for row in found[:size]], next=str(found[size - 1].pk) if found[size:] else None)
