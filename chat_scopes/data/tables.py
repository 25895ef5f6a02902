"""One entry of `DATA` as one user sees it: a table with rows and typed columns."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist
from django.db import connections, router
from django.db.models import Field, Model, Q, QuerySet, TextField, Value
from django.utils.module_loading import import_string

from chat_scopes.conf import TableSettings
from chat_scopes.policy.hooks import call_hook

# The type of a column, and the internal types of the fields that have it.
FIELD_TYPES = {
    "integer": "AutoField BigAutoField SmallAutoField IntegerField BigIntegerField SmallIntegerField "
    "PositiveIntegerField PositiveBigIntegerField PositiveSmallIntegerField",
    "decimal": "DecimalField",
    "float": "FloatField",
    "boolean": "BooleanField",
    "text": "CharField SlugField TextField FileField FilePathField",
    "address": "GenericIPAddressField",
    "date": "DateField",
    "datetime": "DateTimeField",
    "time": "TimeField",
    "duration": "DurationField",
    "uuid": "UUIDField",
    "json": "JSONField",
    "binary": "BinaryField",
}
TYPES = {internal: name for name, internals in FIELD_TYPES.items() for internal in internals.split()}


def type_of(field: Any) -> str | None:
    """None if the field cannot be a column."""
    if field.is_relation:
        return type_of(field.target_field) if field.concrete and not field.many_to_many else None
    if field.generated:
        return type_of(field.output_field)
    if field.get_internal_type() == "ArrayField":
        return f"{item}[]" if (item := type_of(field.base_field)) not in (None, "datetime", "binary") else None
    return TYPES.get(field.get_internal_type())


@dataclass(frozen=True)
class Column:
    name: str  # In SQL, such as "customer_id".
    source: str  # In `FIELDS`, such as "customer".
    field: "Field[Any, Any]"  # For an annotation, its output field.
    table: str
    annotation: Any = None

    @cached_property
    def type(self) -> str | None:
        return type_of(self.field)

    @property
    def is_key(self) -> bool:
        return not self.annotation and (self.field.unique or self.field.is_relation)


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
    def home(self) -> str:
        """The database that holds it. Unlike `allowed.db`, this does not vary where a router picks a replica."""
        return _chosen_database(self.allowed) or router.db_for_write(self.model)

    @property
    def rows(self) -> QuerySet[Any]:
        """The user's rows, each once and without annotations. They can be filtered and locked."""
        return each_once(self.model, self.allowed)

    @cached_property
    def annotated(self) -> QuerySet[Any]:
        """`allowed`. If that is `none()`, the host need not have given it the annotations of `fields`."""
        if not self.allowed.query.is_empty():
            return self.allowed
        missing = [name for name in self.fields if not field_named(self.model, name)]
        empty: QuerySet[Any] = self.model._base_manager.annotate(**dict.fromkeys(missing, Value(None, TextField())))
        return empty.none()

    @cached_property
    def columns(self) -> list[Column]:
        """The primary key, then `fields`, apart from the many-to-many ones."""
        columns = {}
        for name in (self.model._meta.pk.name, *self.fields):
            if annotation := self.annotated.query.annotations.get(name):
                columns[name] = Column(name, name, annotation.output_field, self.name, annotation)
            elif not (field := field_named(self.model, name)):
                raise TypeError(
                    f"{name!r}, in the FIELDS of {self.name!r}, is no field and no annotation of its ACCESS"
                )
            elif not field.many_to_many:
                columns[field.attname] = Column(field.attname, field.name, field, self.name)
        return list(columns.values())

    @cached_property
    def many_to_many(self) -> list[Any]:
        return [field for field in self.model._meta.many_to_many if field.name in self.fields]


@dataclass(frozen=True)
class Link:
    """A many-to-many field as a table. `targets` are the tables that hold rows of its other model."""

    owner: Table
    field: Any
    targets: list[Table]

    @property
    def name(self) -> str:
        return f"{self.owner.name}_{self.field.name}"

    @cached_property
    def columns(self) -> list[Column]:
        ends = self.owner, self.targets[0]
        prefixes = ("from_", "to_") if ends[0].name == ends[1].name else ("", "")
        return [
            Column(f"{prefix}{end.name}_id", end.model._meta.pk.name, end.model._meta.pk, end.name)
            for prefix, end in zip(prefixes, ends, strict=True)
        ]

    @property
    def paths(self) -> list[str]:
        """The name of each column in `pairs`."""
        return [f"{self.field.m2m_field_name()}__pk", f"{self.field.m2m_reverse_field_name()}__pk"]

    @property
    def pairs(self) -> QuerySet[Any]:
        """The links whose both ends the user sees, each once."""
        near, far = self.paths
        seen = reduce(or_, (Q(**{f"{far}__in": target.rows}) for target in self.targets))
        links = self.field.remote_field.through._default_manager.filter(seen, **{f"{near}__in": self.owner.rows})
        return links.order_by().values(near, far).distinct()  # type: ignore[no-any-return]


def field_named(model: type[Model], name: str) -> Any:
    """A field by its name or its column's, or None."""
    with suppress(FieldDoesNotExist):
        return model._meta.get_field(name)
    return None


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
    return model._base_manager.using(_chosen_database(allowed)).filter(among(allowed))


def among(allowed: QuerySet[Any]) -> Q:
    keys = allowed.values_list("pk", flat=True)
    nests = not allowed.query.is_sliced or connections[allowed.db].features.allow_sliced_subqueries_with_in
    return Q(pk__in=keys if nests else list(keys))


def _chosen_database(rows: Any) -> str | None:
    """What `using()` was given. Django has no public name for it."""
    return rows._db  # type: ignore[no-any-return]
