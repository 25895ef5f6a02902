"""All the tables of a kind, as one user sees them."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Model, QuerySet

from chat_scopes.conf import TableSettings
from chat_scopes.data.admin_tables import admin_table
from chat_scopes.data.reading.dialects import DIALECTS, SqlDialect, bad_query
from chat_scopes.data.tables import Link, Table, declared_table, field_named


class Catalog:
    """A table's `ACCESS` is called when the table is first needed. Make a new catalog for each call of a tool."""

    def __init__(self, user: Any, declared: dict[str, TableSettings]) -> None:
        self.user = user
        self.declared = declared
        self._tables: dict[str, Table | None] = {}
        self._querysets: dict[Hashable, QuerySet[Any]] = {}

    def __iter__(self) -> Iterator[Table]:
        return filter(None, map(self.get, self.declared))

    def get(self, name: str) -> Table | None:
        """None if there is no such table for this user."""
        if name in self.declared and name not in self._tables:
            self._tables[name] = self._load(name, self.declared[name])
        return self._tables.get(name)

    def built_once(self, key: Hashable, build: Callable[[], QuerySet[Any]]) -> QuerySet[Any]:
        """A queryset that is needed for each change of a batch. It is not evaluated, so its rows stay current."""
        if key not in self._querysets:
            self._querysets[key] = build()
        return self._querysets[key].all()

    def of_model(self, model: type[Model]) -> list[Table]:
        """The tables that hold rows of this model, through proxies too."""
        return list(filter(None, map(self.get, self._names_of(model))))

    def declares(self, model: type[Model]) -> bool:
        """Whether `DATA` names this model, be it in a table that this user does not get."""
        return bool(self._names_of(model))

    def _names_of(self, model: type[Model]) -> list[str]:
        concrete = model._meta.concrete_model
        return [n for n, each in self.declared.items() if apps.get_model(each.MODEL)._meta.concrete_model is concrete]

    @property
    def first(self) -> Table:
        if table := next(iter(self), None):
            return table
        raise bad_query("There is no table that this user may see.")

    @cached_property
    def dialect(self) -> SqlDialect:
        """The system checks see to it that all tables have the same."""
        if (title := connections[self.first.allowed.db].display_name) not in DIALECTS:
            raise TypeError(f"DATA needs one of {', '.join(DIALECTS)}, and not {title}")
        return DIALECTS[title]

    def links(self, table: Table) -> list[Link]:
        links = (Link(table, field, self.of_model(field.related_model)) for field in table.many_to_many)
        return [link for link in links if link.targets]

    def relation(self, name: str) -> Table | Link | None:
        """The table or link table that has this name in SQL, where case does not matter."""
        name = name.lower()
        if name in self.declared:
            return self.get(name)
        owners = filter(None, (self.get(each) for each in self.declared if name.startswith(f"{each}_")))
        return next((link for owner in owners for link in self.links(owner) if link.name.lower() == name), None)

    def names(self) -> list[str]:
        """Of all tables and link tables. With 200 tables, this calls few of their `ACCESS` functions."""
        names = []
        for name, settings in self.declared.items():
            links = {field.name for field in apps.get_model(settings.MODEL)._meta.many_to_many}
            if not settings.ADMIN and links.isdisjoint(settings.FIELDS or ()):
                names.append(name)
            elif table := self.get(name):
                names += [name, *(link.name for link in self.links(table))]
        return names

    def tables_with(self, column: str) -> list[str]:
        column = column.lower()
        likely = (
            self.get(name)
            for name, settings in self.declared.items()
            if column in (settings.FIELDS or ()) or field_named(apps.get_model(settings.MODEL), column)
        )
        return [table.name for table in likely if table and column in [each.name for each in table.columns]]

    def _load(self, name: str, settings: TableSettings) -> Table | None:
        return admin_table(self, name, settings) if settings.ADMIN else declared_table(self.user, name, settings)
