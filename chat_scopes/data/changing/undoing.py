"""Whether and how a batch can be undone. An undo is a batch of the opposite changes, under the same rules."""

from uuid import UUID

from django.core.exceptions import ValidationError

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing.editors import has_rich_links
from chat_scopes.data.changing.forecasts import surely_stays_in
from chat_scopes.data.changing.plans import Plan, plan_form, plan_one
from chat_scopes.data.changing.row_values import to_json
from chat_scopes.values.row_changes import RowChange, Step
from chat_scopes.values.shapes import wire_id


def looks_undoable(plan: Plan) -> bool:
    """The forecast for an approval. It cannot know what the host's `save()` will do."""
    editor = plan.editor
    if plan.action != "change":
        return plan.action == "add" and editor.offers("delete")
    if not all(surely_stays_in(rule, plan) for rule in editor.rules("change")):
        return False
    try:
        return editor.allows("change", plan.row) and _restores(plan_form(editor, _opposite(plan), plan.row), plan)
    except ValidationError:
        return False


def undo_steps(catalog: Catalog, saved: list[Plan], conversation_id: UUID) -> list[Step]:
    """The steps that take these saved changes back, or none if any of them cannot be taken back."""
    steps = []
    for plan in reversed(saved):
        if plan.action == "delete":
            return []
        if plan.action == "add" or plan.altered:
            try:
                opposite = plan_one(catalog, _opposite(plan), conversation_id)
            except ValidationError:
                return []
            if not _restores(opposite, plan):
                return []
            steps.append(opposite.step)
    return steps


def _opposite(plan: Plan) -> RowChange:
    table, key = plan.change["table"], wire_id(plan.row.pk)
    if plan.action == "add":
        return {"table": table, "action": "delete", "id": key}
    values = {field.name: to_json(field, plan.before[field.name]) for field in plan.altered}
    return {"table": table, "action": "change", "id": key, "values": values}


def _restores(opposite: Plan, plan: Plan) -> bool:
    """A form may accept the old value and still make another of it, and a link comes back without its data."""
    return plan.action == "add" or all(
        opposite.after.get(field.name) == plan.before[field.name]
        and not (has_rich_links(field) and plan.unlinks(field))
        for field in plan.altered
    )
