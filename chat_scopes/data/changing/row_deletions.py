"""What goes with a row when it is deleted, and whether the user may delete all of that."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model, ProtectedError, RestrictedError
from django.db.models.deletion import Collector
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from chat_scopes.data.changing.admin_editor import editor_of
from chat_scopes.data.changing.editors import Editor, is_link
from chat_scopes.models import ChatModel
from chat_scopes.policy import accounts
from chat_scopes.store.database import batches
from chat_scopes.values.row_changes import DeletedRows

MAX_TITLES = 10

Rows = dict[type[Model], dict[Any, Model]]  # By their concrete model and their key.


@dataclass(frozen=True)
class Cascade:
    shown: list[DeletedRows]
    named: list[Model]  # The rows whose titles are shown.
    keys: list[tuple[str, str]]  # Of the rows that go, links too, each after its model's label.
    detached: list[tuple[str, str]]  # Likewise of the rows that stay, and lose their reference to one of those.


class _CollectorOfAllRows(Collector):
    def can_fast_delete(self, *args: Any, **kwargs: Any) -> bool:
        return False  # Otherwise Django would not load the rows that it can delete with one statement.


def cascade_of(editor: Editor, row: Model, conversation_id: UUID) -> Cascade:
    """Raises `ValidationError` if the row cannot be deleted. That names no row, since the user may not see it."""
    collected, detached = _collect(editor, row)
    others = _other_rows(collected, row)
    if editor.refuses_to_delete(row) or not all(_may_delete(editor, each, list(others[each])) for each in others):
        raise ValidationError("Deleting it would also delete rows that the user may not delete.")
    shown: list[DeletedRows] = []
    named: list[Model] = []
    for model, rows in others.items():
        first = [rows[key] for key in sorted(rows)[:MAX_TITLES]]
        label = str(capfirst(model._meta.verbose_name_plural))
        shown.append({"label": label, "count": len(rows), "titles": list(map(str, first))})
        named += first
    if chats := _count_conversations(collected, conversation_id):
        shown.append({"label": _("Chat conversations"), "count": chats, "titles": []})
    gone = [each for rows in collected.values() for each in rows.values()]
    return Cascade(shown, named, _keys(gone), _keys(detached))


def key_of(row: Model) -> tuple[str, str]:
    return (row._meta.concrete_model or row)._meta.label, str(row.pk)


def _keys(rows: list[Model]) -> list[tuple[str, str]]:
    return sorted({key_of(row) for row in rows if not isinstance(row, ChatModel)})


def _collect(editor: Editor, row: Model) -> tuple[Rows, list[Model]]:
    """The rows that would be deleted, and those in which a foreign key would be reset."""
    collector = _CollectorOfAllRows(editor.database, origin=row)
    try:
        collector.collect([row])
    except (ProtectedError, RestrictedError):
        raise ValidationError("Other rows depend on it, so it cannot be deleted.") from None
    collected: Rows = defaultdict(dict)
    for model, rows in collector.data.items():
        collected[model._meta.concrete_model or model] |= {each.pk: each for each in rows}
    updated: Any = collector.field_updates.values()
    return collected, [each for groups in updated for rows in groups for each in rows]


def _other_rows(collected: Rows, deleted: Model) -> Rows:
    """Without the row itself, links, the chat's own rows, and the parts of a row that are in its parents' tables."""
    same = {(deleted._meta.concrete_model, deleted.pk)}
    for model, rows in collected.items():
        for parent in model._meta.get_parent_list():
            same |= {(parent, getattr(row, parent._meta.pk.attname)) for row in rows.values()}
    others = {
        model: {key: row for key, row in rows.items() if (model, key) not in same}
        for model, rows in collected.items()
        if not (is_link(model) or issubclass(model, ChatModel))
    }
    return {model: rows for model, rows in others.items() if rows}


def _may_delete(editor: Editor, model: type[Model], keys: list[Any]) -> bool:
    if not editor.catalog.declares(model):
        return editor.cascades_to_undeclared
    editors = [editor_of(editor.catalog, table) for table in editor.catalog.of_model(model)]
    allowed = {row.pk for each in editors for some in batches(keys) for row in each.allowed_rows("delete", some)}
    return len(allowed) == len(keys)


def _count_conversations(collected: Rows, conversation_id: UUID) -> int:
    """A conversation goes with its object and with its owner, though no foreign key leads Django to it."""
    uuids: set[UUID] = set()
    for model, rows in collected.items():
        for some in batches(list(rows.values())):
            about, owned = accounts.deleted_with(model, some)
            uuids.update((about | owned).values_list("uuid", flat=True))
    if conversation_id in uuids:
        raise ValidationError("This conversation would be deleted with it. The user can delete it on the site itself.")
    return len(uuids)
