"""Turns a tool's result into what a model can be sent: Django's objects become plain data, and files are taken out."""

from dataclasses import fields, is_dataclass
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Manager, Model, QuerySet
from django.db.models.query import RawQuerySet
from django.utils.functional import Promise
from pydantic import BaseModel

from chat_scopes.values.file_contents import File, clean_name

MAX_ROWS = 100
DJANGO_TYPES = (Model, Manager, QuerySet, RawQuerySet, Promise)


async def plain(value: Any) -> Any:
    """A queryset, or an instance's `str()`, may use the database, and so is read on a thread."""
    return await sync_to_async(_plain)(value) if _holds_django(value) else value


def _plain(value: Any) -> Any:
    if not _holds_django(value):
        return value
    if isinstance(value, Model):  # Never its fields, which may be secret.
        return {"pk": value.pk, "str": str(value)}
    if isinstance(value, Manager):
        return _plain(value.all())
    if isinstance(value, QuerySet | RawQuerySet):
        rows = [_plain(row) for row in value[: MAX_ROWS + 1]]
        note = f"[Only the first {MAX_ROWS} rows are given. There are more.]"
        return [*rows[:MAX_ROWS], note] if len(rows) > MAX_ROWS else rows
    if isinstance(value, Promise):
        return str(value)
    items = _items(value)
    if isinstance(items, dict):
        return {str(key) if isinstance(key, DJANGO_TYPES) else key: _plain(item) for key, item in items.items()}
    return [_plain(item) for item in items]


def _holds_django(value: Any) -> bool:
    if isinstance(value, DJANGO_TYPES):
        return True
    items = _items(value)
    return any(map(_holds_django, [*items, *items.values()] if isinstance(items, dict) else items))


def _items(value: Any) -> dict[Any, Any] | list[Any]:
    if isinstance(value, dict | BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return list(value) if isinstance(value, list | tuple | set | frozenset) else []


def describe_file(name: str, size: int) -> str:
    return f"[The user has been given the file {name} ({size} bytes), and can download it from your answer.]"


def take_files(value: Any) -> tuple[Any, list[File]]:
    """The value with a description in place of each file, and those files."""
    found: list[File] = []
    return _without_files(value, found), found


def _without_files(item: Any, found: list[File]) -> Any:
    before = len(found)
    if isinstance(item, File):
        found.append(item)
        return describe_file(clean_name(item.name), len(item.data))
    if isinstance(item, list | tuple):
        copy: Any = [_without_files(each, found) for each in item]
    elif isinstance(item, dict | BaseModel):
        copy = {key: _without_files(each, found) for key, each in dict(item).items()}
    elif is_dataclass(item):
        copy = {field.name: _without_files(getattr(item, field.name, None), found) for field in fields(item)}
    return copy if len(found) > before else item


def in_sentences(error: ValidationError) -> str:
    """A `ValidationError` for a model: each message, after the name of its field if it has one."""
    by_field = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
    return " ".join(
        message if name == NON_FIELD_ERRORS else f"{name}: {message}"
        for name, messages in by_field.items()
        for message in messages
    )
