"""A change as the user sees it, before and after it is saved. All of it comes from the database and the form."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from django.db.models import Model
from django.utils.text import capfirst

from chat_scopes.data.changing.plans import Plan
from chat_scopes.data.changing.row_values import in_words, related_rows
from chat_scopes.values.row_changes import ShownChange, ShownField
from chat_scopes.values.shapes import wire_id
from chat_scopes.values.text import shorten, storable_values

DELETED_VALUE_TOKENS = 100  # Enough to recognise a row by.


def preview(plan: Plan) -> ShownChange:
    row, label = plan.row, str(capfirst(plan.row._meta.verbose_name))
    shown: ShownChange = {
        "table": plan.change["table"],
        "action": plan.action,
        "id": None if row._state.adding else wire_id(row.pk),
        "title": plan.title or _new_title(row) or label,
        "label": label,
        "url": plan.url,
        "fields": [
            each for each in (_field(plan, field) for field in plan.shown_fields) if _says_something(plan, each)
        ],
        "deletes": plan.cascade.shown if plan.cascade else [],
    }
    return storable_values(shown)  # type: ignore[no-any-return]


def named_rows(plans: list[Plan]) -> dict[str, list[int | str]]:
    """The other rows whose names the previews show, so that another reader's right to see them can be checked."""
    keys: defaultdict[str, list[int | str]] = defaultdict(list)
    for plan in plans:
        rows = list(plan.cascade.named) if plan.cascade else []
        for field in plan.shown_fields:
            for value in (plan.before.get(field.name), plan.after.get(field.name)):
                if field.is_relation and value is not None:
                    rows += related_rows(plan.editor, field, value).values()
        for row in rows:
            keys[row._meta.label].append(wire_id(row.pk))
    return {label: list(dict.fromkeys(found)) for label, found in keys.items()}


def _field(plan: Plan, field: Any) -> ShownField:
    in_form = plan.form.fields[field.name].label if plan.form else None
    before = in_words(plan.editor, field, plan.before.get(field.name))
    return {
        "name": field.name,
        "label": str(in_form or capfirst(field.verbose_name)),
        "before": shorten(before, DELETED_VALUE_TOKENS) if before and plan.action == "delete" else before,
        "after": in_words(plan.editor, field, plan.after.get(field.name)),
    }


def _says_something(plan: Plan, field: ShownField) -> bool:
    return field["name"] in plan.named or field["before"] is not None or field["after"] is not None


def _new_title(row: Model) -> str:
    """Until a row is saved, its `__str__` may fail, or have None for its key."""
    with suppress(Exception):
        return "" if row._state.adding and "None" in str(row) else str(row)
    return ""
