"""A field's value in its three forms: in Python, as JSON for a model and for storing, and in the site's words."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from chat_scopes.data.changing.editors import Editor
from chat_scopes.rendering.result_cells import duration_in_words, duration_text
from chat_scopes.values.shapes import wire_id
from chat_scopes.values.text import jsonable

HOLD_SEVERAL = ("ArrayField", "HStoreField")


def read_values(editor: Editor, row: models.Model, fields: Iterable[Any]) -> dict[str, Any]:
    """A foreign key is read as its key, and a many-to-many field as the keys of the links that the user sees."""
    values = {}
    for field in fields:
        if field.many_to_many:
            values[field.name] = [] if row._state.adding else seen_keys(editor, field, getattr(row, field.name).all())
        else:
            values[field.name] = field.value_from_object(row)
    return values


def seen_keys(editor: Editor, field: Any, linked: Iterable[models.Model]) -> list[Any]:
    keys = [row.pk for row in linked]
    return keys and sorted(editor.seen(field.related_model).filter(pk__in=keys).values_list("pk", flat=True))


def related_rows(editor: Editor, field: Any, value: Any) -> dict[Any, models.Model]:
    """The rows that a relation's value refers to and that the user sees, by the key that refers to them."""
    keys, name = value if field.many_to_many else [value], field.target_field.attname
    return {getattr(row, name): row for row in editor.seen(field.related_model).filter(**{f"{name}__in": keys})}


def to_json(field: Any, value: Any) -> Any:
    """What `from_json` turns into the same value again."""
    if field.many_to_many:
        return [wire_id(key) for key in value]
    if value is None or isinstance(value, bool | int | float | str) or isinstance(field, models.JSONField):
        return jsonable(value)
    if isinstance(value, datetime):
        return timezone.template_localtime(value).isoformat()  # type: ignore[attr-defined]
    holder = type("Holder", (), {field.attname: value})  # A field serialises only what an object holds.
    return jsonable(field.value_to_string(holder))


def from_json(field: Any, value: Any) -> Any:
    """Raises `ValidationError`. A form alone would take "no" for true, and a list for its text."""
    if field.many_to_many:
        if not isinstance(value, list | None):
            raise ValidationError("Give the list of all the ids that it is to have.")
        return [from_json(field.target_field, key) for key in value or ()]
    if isinstance(field, models.JSONField):
        return value
    if isinstance(value, list | dict) and field.get_internal_type() not in HOLD_SEVERAL:
        raise ValidationError("Give a single value.")
    if isinstance(value, int | float) and not isinstance(field, models.BooleanField):
        # As text, 1.5 is not cut to an integer, and 10.1 is an exact decimal.
        value = str(value).removesuffix(".0")
    typed = field.to_python(None if value == "" and not field.empty_strings_allowed else value)
    if isinstance(typed, datetime) and not settings.USE_TZ:  # Times are stored in the site's zone then.
        aware = timezone.make_aware(typed) if timezone.is_naive(typed) else typed
        return timezone.make_naive(aware, timezone.get_default_timezone())
    return typed


def in_words(editor: Editor, field: Any, value: Any) -> str | None:
    if value is None or value in ("", []):
        return None
    if field.is_relation:
        rows = related_rows(editor, field, value)
        # The key of a hidden row is in the table's column, and its name is not.
        return ", ".join(str(rows.get(key, f"#{key}")) for key in (value if field.many_to_many else [value]))
    if label := next((label for choice, label in field.flatchoices if choice == value), None):
        return str(label)
    if isinstance(field, models.JSONField) or isinstance(value, list | dict):
        return json.dumps(jsonable(value), ensure_ascii=False)
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, timedelta):
        return duration_in_words(duration_text(value))
    if isinstance(value, Decimal):
        return formats.number_format(value, getattr(field, "decimal_places", None))
    return str(formats.localize(timezone.template_localtime(value)))  # type: ignore[attr-defined]
