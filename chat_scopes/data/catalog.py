"""All the tables of a kind, as one user sees them."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db.models import Model

from chat_scopes.conf import TableSettings
from chat_scopes.data.admin_tables import admin_table
from chat_scopes.data.tables import Table, declared_table


class Catalog:
    """A table's `ACCESS` is called when the table is first needed. Make a new catalog for each call of a tool."""

    def __init__(self, user: Any, declared: dict[str, TableSettings]) -> None:
        self.user = user
        self.declared = declared
        self._tables: dict[str, Table | None] = {}

    def __iter__(self) -> Iterator[Table]:
        return filter(None, map(self.get, self.declared))

    def get(self, name: str) -> Table | None:
        """None if there is no such table for this user."""
        if name in self.declared and name not in self._tables:
            self._tables[name] = self._load(name, self.declared[name])
        return self._tables.get(name)

    def of_model(self, model: type[Model]) -> list[Table]:
        """The tables that hold rows of this model, through proxies too."""
        return list(filter(None, map(self.get, self._names_of(model))))

    def declares(self, model: type[Model]) -> bool:
        """Whether `DATA` names this model, be it in a table that this user does not get."""
        return bool(self._names_of(model))

    def _names_of(self, model: type[Model]) -> list[str]:
        concrete = model._meta.concrete_model
        return [n for n, each in self.declared.items() if apps.get_model(each.MODEL)._meta.concrete_model is concrete]

    def _load(self, name: str, settings: TableSettings) -> Table | None:
        return admin_table(self, name, settings) if settings.ADMIN else declared_table(self.user, name, settings)
