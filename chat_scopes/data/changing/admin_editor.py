"""Changes a table with `"ADMIN": True` as its admin pages would: under their permissions, and through their methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.contrib.admin.utils import flatten_fieldsets
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from chat_scopes.data.admin_tables import AdminTable, request_for
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing.editors import Editor
from chat_scopes.data.tables import Table
from chat_scopes.values.row_changes import Action


def editor_of(catalog: Catalog, table: Table) -> Editor:
    return AdminEditor(catalog, table) if isinstance(table, AdminTable) else Editor(catalog, table)


@dataclass(frozen=True)
class AdminEditor(Editor):
    """The table's own `CHANGE`, `ADD` and `DELETE`, if it has any, narrow what the admin allows."""

    table: AdminTable
    cascades_to_undeclared = True  # `refuses_to_delete` has the admin's rule for those.

    def offers(self, action: Action) -> bool:
        if action != "add":
            return bool(getattr(self._admin, f"has_{action}_permission")(self.table.request))
        request = self._post("add")
        # `UserAdmin.add_view` asks this too. That class is not imported, since importing it registers it.
        if hasattr(self._admin, "user_change_password") and not self._admin.has_change_permission(request):
            return False
        # The page would not save a row without the inline rows that it requires.
        return bool(self._admin.has_add_permission(request)) and not any(
            formset.min_num for formset, _inline in self._admin.get_formsets_with_inlines(request)
        )

    def rules(self, action: Action) -> list[QuerySet[Any]]:
        return [self.table.allowed, *super().rules(action)] if action == "add" else super().rules(action)

    def allows(self, action: Action, row: Model) -> bool:
        return action == "add" or bool(getattr(self._admin, f"has_{action}_permission")(self._post(action, row), row))

    def seen(self, model: type[Model]) -> QuerySet[Any]:
        """The admin's pages name related rows, and its form limits the choice. `DATA` can only narrow that."""
        if self.catalog.declares(model):
            return super().seen(model)
        return model._base_manager.using(self.database)

    def refuses_to_delete(self, row: Model) -> bool:
        _listed, _counts, lacks_permissions, protected = self._admin.get_deleted_objects(
            [row], self._post("delete", row)
        )
        return bool(lacks_permissions or protected)

    def form_class(self, action: Action, row: Model | None) -> Callable[..., Any]:
        request = self._post(action, row)
        fields = flatten_fieldsets(self._admin.get_fieldsets(request, row))
        form = self._admin.get_form(request, row, change=row is not None, fields=fields)
        return partial(form, initial=self._admin.get_changeform_initial_data(request) if row is None else None)

    def save(self, form: Any, action: Action) -> Model:
        request, change = self._post(action, form.instance), action == "change"
        row: Model = self._admin.save_form(request, form, change=change)
        self._admin.save_model(request, row, form, change)
        self._admin.save_related(request, form, [], change)
        return row

    def delete(self, row: Model) -> None:
        self._admin.delete_model(self._post("delete", row), row)

    def log(self, row: Model, action: Action, message: str) -> None:
        request = self._post(action, row)
        if action == "delete":
            self._admin.log_deletions(request, [row])
        else:
            (self._admin.log_addition if action == "add" else self._admin.log_change)(request, row, message)

    def instances(self) -> QuerySet[Any]:
        return self.table.allowed  # The admin's methods may rely on its annotations.

    @property
    def _admin(self) -> Any:
        return self.table.model_admin

    def _post(self, action: Action, row: Model | None = None) -> HttpRequest:
        """The request that would save this on the admin's page. A host's rules may look at its method and its URL."""
        keys = [] if row is None or action == "add" else [row.pk]
        return request_for(self.catalog.user, self._admin, "POST", action, *keys)
