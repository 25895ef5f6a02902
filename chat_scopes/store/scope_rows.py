"""Queries on a host's table: which of its rows exist, and which to list."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connections, router
from django.db.models import Model, Q, QuerySet

from chat_scopes.store.database import batches


def existing(model: type[Model], keys: Collection[str], using: str | None = None) -> dict[str, str]:
    """Map each of these scope keys that has a row to the key as that row spells it.

    Rows that the model's managers hide count too. The spellings can differ if the table ignores case.
    """
    rows: QuerySet[Any] = QuerySet(model, using=using or router.db_for_write(model))

    def stored(wanted: list[str]) -> list[str]:
        return [str(key) for key in rows.filter(pk__in=wanted).order_by().values_list("pk", flat=True)]

    found: dict[str, str] = {}
    for batch in batches([key for key in keys if could_be_key(model, key)]):
        found |= {key: key for key in set(stored(batch)).intersection(batch)}
        rest = [key for key in batch if key not in found]
        if stored(rest):
            found |= {key: spelling for key in rest for spelling in stored([key])}
    return found


def could_be_key(model: type[Model], key: str) -> bool:
    """False for a key from a time when the kind had another type of key, or no model."""
    with suppress(ValidationError):
        model._meta.pk.to_python(key)
        return True
    return False


def ordered_keys(model: type[Model], rows: QuerySet[Any], start: int, count: int) -> list[Any]:
    """A stretch of these rows' keys, in the model's order. Each comes once, although the host's joins may repeat it."""
    once = model._base_manager.filter(pk__in=rows.values("pk")).order_by(*model._meta.ordering or (), "-pk")
    return list(once.values_list("pk", flat=True)[start : start + count])


def containing(word: str, alias: str, *fields: str) -> Q:
    """The condition that one of these fields holds the word, in any case, on the database with this alias."""
    vendor = connections[alias].vendor
    lookup, value = "icontains", word
    if vendor == "sqlite" and not word.isascii():  # Its LIKE ignores case in ASCII only.
        lookup, value = "iregex", re.escape(word)
    elif vendor == "mysql" and max(word) >= "\ufffd":  # Its usual collation equates this and all emoji.
        lookup = "contains"
    return Q(*((f"{field}__{lookup}", value) for field in fields), _connector=Q.OR)
