"""Finds the `File`s in a tool's result. They go to the user, and the model is told only their names and sizes."""

from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel

from chat_scopes.values.files import File, clean_name


def describe(name: str, size: int) -> str:
    return f"[The user has been given the file {name} ({size} bytes), and can download it from your answer.]"


def take(value: Any) -> tuple[Any, list[File]]:
    """The value with a description in place of each file, and those files."""
    found: list[File] = []

    def without(item: Any) -> Any:
        before = len(found)
        if isinstance(item, File):
            found.append(item)
            return describe(clean_name(item.name), len(item.data))
        if isinstance(item, list | tuple):
            copy: Any = [without(each) for each in item]
        elif isinstance(item, dict | BaseModel):
            copy = {key: without(each) for key, each in dict(item).items()}
        elif is_dataclass(item):
            copy = {field.name: without(getattr(item, field.name, None)) for field in fields(item)}
        return copy if len(found) > before else item

    return without(value), found
