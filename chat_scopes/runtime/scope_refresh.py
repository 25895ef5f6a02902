"""Keeps the object that an agent was given up to date, so that a tool's `save()` does not revert a person's edit."""

from copy import deepcopy
from typing import Any

from django.db.models import Model
from django.db.models.fields.files import FieldFile


class ScopeRefresher:
    def __init__(self, scope: Model) -> None:
        self._scope = scope
        self._stored = _values_of(scope)  # Each field's value when it last agreed with the database.

    def take_from(self, fresh: Model) -> None:
        """Copy the fields that the agent has not changed. A change that it has yet to save stays."""
        held = _values_of(self._scope)
        for name, value in _values_of(fresh).items():
            if name not in held or name not in self._stored:
                continue
            if _is_same(held[name], value):
                self._stored[name] = value
            elif _is_same(held[name], self._stored[name]):
                setattr(self._scope, name, _snapshot(value))
                self._stored[name] = value


def _values_of(scope: Model) -> dict[str, Any]:
    """The fields that are loaded. Reading a deferred one would make a query."""
    loaded = vars(scope)
    return {f.attname: _snapshot(loaded[f.attname]) for f in scope._meta.concrete_fields if f.attname in loaded}


def _snapshot(value: Any) -> Any:
    """JSON and files can be changed in place."""
    if isinstance(value, FieldFile):
        return value.name
    return deepcopy(value) if isinstance(value, dict | list) else value


def _is_same(first: Any, second: Any) -> bool:
    return first is second or (first == second) is True  # Comparing arrays, as of pgvector, gives no bool.
