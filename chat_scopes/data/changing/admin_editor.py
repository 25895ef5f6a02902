"""Changes a table with `"ADMIN": True` as its admin pages would: under their permissions, and through their methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib.admin.utils import flatten_fieldsets
from django.db.models import Model, QuerySet

from chat_scopes.data.admin_tables import AdminTable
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
        if action == "add":  # The page would not save a row without the inline rows that it requires.
            formsets = self._ask("get_formsets_with_inlines")
            return bool(self._ask("has_add_permission")) and not any(formset.min_num for formset, _inline in formsets)
        return bool(self._ask(f"has_{action}_permission"))

    def rules(self, action: Action) -> list[QuerySet[Any]]:
        return [self.table.allowed, *super().rules(action)] if action == "add" else super().rules(action)

    def allows(self, action: Action, row: Model) -> bool:
        return action == "add" or bool(self._ask(f"has_{action}_permission", row))

    def seen(self, model: type[Model]) -> QuerySet[Any]:
        """The admin's pages name related rows, and its form limits the choice. `DATA` can only narrow that."""
        if self.catalog.declares(model):
            return super().seen(model)
        return model._base_manager.using(self.database)

    def refuses_to_delete(self, row: Model) -> bool:
        _listed, _counts, lacks_permissions, protected = self.table.model_admin.get_deleted_objects(
            [row], self.table.request
        )
        return bool(lacks_permissions or protected)

    def form_class(self, action: Action, row: Model | None) -> Callable[..., Any]:
        fields = flatten_fieldsets(self._ask("get_fieldsets", row))
        return self._ask("get_form", row, change=row is not None, fields=fields)  # type: ignore[no-any-return]

    def save(self, form: Any, action: Action) -> Model:
        change = action == "change"
        row: Model = self._ask("save_form", form, change=change)
        self._ask("save_model", row, form, change)
        self._ask("save_related", form, [], change)
        return row

    def delete(self, row: Model) -> None:
        self._ask("delete_model", row)

    def log(self, row: Model, action: Action, message: str) -> None:
        if action == "delete":
            self._ask("log_deletions", [row])
        else:
            self._ask("log_addition" if action == "add" else "log_change", row, message)

    def instances(self) -> QuerySet[Any]:
        return self.table.allowed  # The admin's methods may rely on its annotations.

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.table.model_admin, method)(self.table.request, *args, **kwargs)
