"""What one user may do to one table, and through which of the host's code. `admin_editor` has the admin's variant."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from typing import Any

from django.apps import apps
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import router
from django.db.models import FileField, Model, Q, QuerySet
from django.forms import ModelForm, modelform_factory
from django.utils.module_loading import import_string

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.tables import Table, allowed_by, among
from chat_scopes.values.row_changes import Action


def written_to(table: Table) -> str:
    """The database in which Django saves a row of this table. Every check reads that one, since a replica may lag."""
    if table.home == router.db_for_write(table.model):
        return table.home
    row = table.model()  # `ACCESS` has named a database. Django saves a row where it was read, unless a router objects.
    row._state.db = table.home
    return router.db_for_write(table.model, instance=row)


def is_link(model: type[Model]) -> bool:
    """A `through` model with data besides a time stamp, such as an order's lines, is more than a link."""
    columns = [field for field in model._meta.concrete_fields if not (field.primary_key or _is_time_stamp(field))]
    ends = [field.related_model for field in columns if isinstance(field.related_model, type)]
    links = [field.remote_field.through for end in ends for field in end._meta.many_to_many]
    return len(columns) == len(ends) == 2 and model in links


def has_rich_links(field: Any) -> bool:
    """Whether this is a many-to-many field whose links hold data, which a list of keys can neither give nor restore."""
    return bool(field.many_to_many) and not is_link(field.remote_field.through)


def _is_time_stamp(field: Any) -> bool:
    return bool(getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False))


class DefaultForm(ModelForm):  # type: ignore[type-arg]
    def add_error(self, field: str | None, error: Any) -> None:
        """A model's `clean()` may blame a field that is not in `FIELDS`, at which Django's own form would fail."""
        if getattr(error, "error_dict", {}).keys() - {NON_FIELD_ERRORS, *self.fields}:
            error = "The site does not accept these values together with the row's other fields."
        super().add_error(field, error)


@dataclass(frozen=True)
class Editor:
    catalog: Catalog
    table: Table
    cascades_to_undeclared = False  # Whether a deletion may take rows with it whose model is not in `DATA`.

    @cached_property
    def database(self) -> str:
        return written_to(self.table)

    @property
    def fields(self) -> list[Any]:
        """The table's model fields that a form could set from JSON values."""
        meta = self.table.model._meta
        return [
            field
            for field in (*meta.concrete_fields, *meta.many_to_many)
            if field.editable
            and not isinstance(field, FileField)
            and (field.name in self.table.fields or (field is meta.pk and not field.auto_created))
        ]

    def offers(self, action: Action) -> bool:
        return self._settings(action) is not None

    def rules(self, action: Action) -> list[QuerySet[Any]]:
        """The querysets that a row must be in for this action. To be changed or deleted, it must also be seen."""
        own = []
        if settings := self._settings(action):
            ask = partial(allowed_by, settings.ACCESS, self.catalog.user, self.table.model)
            own.append(self.catalog.built_once(("rule", self.table.name, action), ask))
        return own if action == "add" else [self.table.allowed, *own]

    def within_rules(self, action: Action) -> QuerySet[Any]:
        def build() -> QuerySet[Any]:
            conditions = (among(rule.using(self.database)) for rule in self.rules(action))
            return self.instances().using(self.database).filter(*conditions)

        return self.catalog.built_once(("within", self.table.name, action), build)

    def allowed_rows(self, action: Action, keys: Collection[Any]) -> list[Model]:
        """Those of these rows to which the user may do this."""
        if not self.offers(action):
            return []
        return [row for row in self.within_rules(action).filter(pk__in=keys) if self.allows(action, row)]

    def allows(self, action: Action, row: Model) -> bool:
        """A rule for single rows, which applies besides `rules`."""
        return True

    def seen(self, model: type[Model]) -> QuerySet[Any]:
        """The rows of a related model that the user sees."""

        def build() -> QuerySet[Any]:
            tables, in_a_table = self.catalog.of_model(model), Q(pk__in=[])
            database = written_to(tables[0]) if tables else self.database
            for table in tables:
                in_a_table |= among(table.allowed.using(database))
            return model._base_manager.using(database).filter(in_a_table)

        return self.catalog.built_once(("seen", self.table.name, model), build)

    def refuses_to_delete(self, row: Model) -> bool:
        """A rule about what goes with this row, besides those of the tables of these rows."""
        return False

    def form_class(self, action: Action, row: Model | None) -> Callable[..., Any]:
        if not (path := self._settings(action).FORM):
            names = [field.name for field in self.fields if not has_rich_links(field)]
            return modelform_factory(self.table.model, DefaultForm, fields=names)
        form = import_string(path)
        return partial(form, user=self.catalog.user) if "user" in signature(form).parameters else form

    def save(self, form: Any, action: Action) -> Model:
        return form.save() or form.instance  # type: ignore[no-any-return]  # A host's `save` may return nothing.

    def delete(self, row: Model) -> None:
        row.delete()

    def log(self, row: Model, action: Action, message: str) -> None:
        """Add to the object's history in the admin, if that is installed."""
        if apps.is_installed("django.contrib.admin"):
            from django.contrib.admin import models as history

            flag = {"add": history.ADDITION, "change": history.CHANGE, "delete": history.DELETION}[action]
            history.LogEntry.objects.log_actions(self.catalog.user.pk, [row], flag, message)

    def instances(self) -> QuerySet[Any]:
        """Where the objects come from that the host's code is given."""
        return self.table.model._base_manager.all()

    def _settings(self, action: Action) -> Any:
        return getattr(self.table.settings, action.upper())
