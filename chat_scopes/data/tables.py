"""One entry of `DATA` as one user sees it: a table with rows and typed columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Field, Model, QuerySet
from django.utils.module_loading import import_string

from chat_scopes.conf import TableSettings
from chat_scopes.policy.hooks import call_hook


@dataclass(frozen=True)
class Column:
    name: str  # In SQL, such as "customer_id".
    source: str  # In `FIELDS`, such as "customer".
    field: "Field[Any, Any]"  # For an annotation, its output field.


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    settings: TableSettings
    allowed: QuerySet[Any]  # As the host gave it, so it may repeat rows, be sliced or have annotations.
    fields: tuple[str, ...]

    @property
    def model(self) -> type[Model]:
        return apps.get_model(self.settings.MODEL)

    @property
    def rows(self) -> QuerySet[Any]:
        """The user's rows, each once and without annotations. They can be filtered and locked."""
        return each_once(self.model, self.allowed)

    @cached_property
    def columns(self) -> list[Column]:
        """The primary key, then `fields`, apart from the many-to-many ones."""
        columns = {}
        for name in (self.model._meta.pk.name, *self.fields):
            if annotation := self.allowed.query.annotations.get(name):
                columns[name] = Column(name, name, annotation.output_field)
            elif not (field := self._field(name)).many_to_many:
                columns[field.attname] = Column(field.attname, field.name, field)
        return list(columns.values())

    @cached_property
    def many_to_many(self) -> list[Any]:
        return [field for field in self.model._meta.many_to_many if field.name in self.fields]

    def _field(self, name: str) -> Any:
        return self.model._meta.get_field(name)


def declared_table(user: Any, name: str, settings: TableSettings) -> Table:
    allowed = allowed_by(settings.ACCESS or "", user, apps.get_model(settings.MODEL))
    return Table(name=name, settings=settings, allowed=allowed, fields=tuple(settings.FIELDS or ()))


def allowed_by(access: str, user: Any, model: type[Model]) -> QuerySet[Any]:
    """Call the `ACCESS` function that has this dotted path."""
    allowed: QuerySet[Any] = call_hook(import_string(access), user).all()
    if allowed.model._meta.concrete_model is not model._meta.concrete_model:
        raise TypeError(f"{access} must return a QuerySet of {model._meta.label}")
    return allowed


def each_once(model: type[Model], allowed: QuerySet[Any]) -> QuerySet[Any]:
    keys = allowed.values_list("pk", flat=True)
    nests = not allowed.query.is_sliced or connections[allowed.db].features.allow_sliced_subqueries_with_in
    return model._base_manager.using(allowed.db).filter(pk__in=keys if nests else list(keys))
