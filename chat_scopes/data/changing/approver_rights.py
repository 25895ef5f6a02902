"""Whether an approver may see all that another user's batch of changes shows and touches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.apps import apps
from django.core.exceptions import ValidationError

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing.admin_editor import editor_of
from chat_scopes.data.changing.editors import Editor
from chat_scopes.data.changing.row_deletions import cascade_of
from chat_scopes.store.database import batches
from chat_scopes.values.row_changes import ChangeBatch, ShownChange


def may_see(approver: Catalog, author: Catalog, batch: ChangeBatch, conversation_id: UUID) -> bool:
    editors = []
    for change in batch["shown"]:
        if (table := approver.get(change["table"])) is None:
            return False
        editors.append(editor := editor_of(approver, table))
        if {field["name"] for field in change["fields"]} - {field.name for field in editor.fields}:
            return False
        if change["action"] != "add" and not table.rows.filter(pk=change["id"]).exists():
            return False
        if change["deletes"] and not _sees_cascade(editor, author, change, conversation_id):
            return False
    return all(any(_sees(each, label, keys) for each in editors) for label, keys in batch["named_rows"].items())


def _sees_cascade(editor: Editor, author: Catalog, change: ShownChange, conversation_id: UUID) -> bool:
    """A card names only the first of the rows that go with a deletion, so they are collected again."""
    table, row = author.get(change["table"]), editor.instances().filter(pk=change["id"]).first()
    if table is None or row is None:
        return False
    try:
        cascade = cascade_of(editor_of(author, table), row, conversation_id)
    except ValidationError:
        return False
    keys = defaultdict(list)
    for label, key in cascade.keys:
        keys[label].append(key)
    # Only the admin's delete page shows the rows of a model that `DATA` does not name.
    if not all(editor.catalog.declares(apps.get_model(label)) for label in keys) and editor.refuses_to_delete(row):
        return False
    return all(_sees(editor, label, some) for label, some in keys.items())


def _sees(editor: Editor, label: str, keys: Iterable[Any]) -> bool:
    seen = editor.seen(apps.get_model(label))
    return all(seen.filter(pk__in=some).count() == len(some) for some in batches(list(keys)))
