"""Asks a host's table which of its rows exist, whatever its managers hide and whoever may see them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import router
from django.db.models import Model, QuerySet

from chat_scopes.store.database import batches


def existing(model: type[Model], keys: Collection[str], using: str | None = None) -> dict[str, str]:
    """Map each of these scope keys that has a row to the key as that row spells it.

    The spellings differ if the table ignores case, for example, and the key has been given in another case.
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
