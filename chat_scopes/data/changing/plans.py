"""Checks the changes of a batch against the rows and the user's rights as they are now. Nothing here saves."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.urls import NoReverseMatch

from chat_scopes.backends.tool_results import in_sentences
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import row_forms
from chat_scopes.data.changing.admin_editor import editor_of
from chat_scopes.data.changing.editors import Editor
from chat_scopes.data.changing.row_deletions import Cascade, cascade_of, key_of
from chat_scopes.data.changing.row_values import from_json, read_values, seen_keys, to_json
from chat_scopes.values.errors import Refused
from chat_scopes.values.row_changes import Action, RowChange, Step

MAX_PROBLEMS = 10


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One change that can be made. `before` and `after` have the Python value of each of `fields`."""

    editor: Editor
    change: RowChange
    row: Model  # Validation has given it the new values.
    title: str = ""  # The name that it had until then.
    url: str | None = None  # Likewise its page.
    fields: list[Any]
    before: dict[str, Any]
    after: dict[str, Any]
    named: list[str] = field(default_factory=list)  # The fields that the change sets.
    form: Any = None
    cascade: Cascade | None = None

    @property
    def action(self) -> Action:
        return self.change["action"]

    @property
    def altered(self) -> list[Any]:
        return [each for each in self.fields if self.before.get(each.name) != self.after.get(each.name)]

    @property
    def shown_fields(self) -> list[Any]:
        altered = self.altered
        return [each for each in self.fields if each.name in self.named or each in altered]

    def unlinks(self, field: Any) -> bool:
        return bool(field.many_to_many) and not set(self.before[field.name]) <= set(self.after[field.name])

    @property
    def step(self) -> Step:
        before = {each.name: to_json(each, self.before[each.name]) for each in self.shown_fields if self.before}
        facts = json.dumps([before, self.cascade and [self.cascade.keys, self.cascade.detached]], sort_keys=True)
        return {"change": self.change, "digest": hashlib.sha256(facts.encode()).hexdigest()}


def plan_all(catalog: Catalog, changes: list[RowChange], conversation_id: UUID) -> list[Plan]:
    """Raises `Refused`, with all that a model has to mend."""
    plans, problems, taken = [], [], set[tuple[Any, ...]]()
    for number, change in enumerate(changes, 1):
        try:
            plans.append(plan_one(catalog, change, conversation_id))
            claims = _claims(plans[-1])
            if clash := next((claim for claim in claims if claim in taken), None):
                raise ValidationError(f"An earlier change of this call has the same {' and '.join(clash[1])}.")
            taken.update(claims)
        except ValidationError as error:
            problems.append(problem_with(number, change, error))
            if len(problems) == MAX_PROBLEMS:
                break
    if problems := problems or list(_conflicts(plans))[:MAX_PROBLEMS]:
        raise Refused("invalid_message", "\n".join(["Nothing was changed.", *problems]))
    return plans


def page_of(row: Model | None) -> str | None:
    with suppress(NoReverseMatch):  # As for a row whose slug is empty.
        return row.get_absolute_url() if hasattr(row, "get_absolute_url") else None  # type: ignore[union-attr]
    return None


def problem_with(number: int, change: RowChange, error: ValidationError) -> str:
    what = " ".join(str(part) for part in (change["action"], change["table"], change.get("id")) if part is not None)
    return f"Change {number} ({what}): {in_sentences(error)}"


def plan_one(catalog: Catalog, change: RowChange, conversation_id: UUID) -> Plan:
    """Raises `ValidationError`."""
    action, values = change["action"], change.get("values") or {}
    if (table := catalog.get(change["table"])) is None:
        raise ValidationError("There is no such table. To change links, set the many-to-many field of their row.")
    editor = editor_of(catalog, table)
    if not editor.offers(action):
        raise ValidationError(f"The user may not {action} rows of this table.")
    if action == "add":
        if change.get("id") is not None:
            raise ValidationError("A new row takes no id. If its form has a field for its key, put that in values.")
        return plan_form(editor, change, None)
    row = _find(editor, change)
    if action == "change":
        if not values:
            raise ValidationError("Give the fields that change in values.")
        return plan_form(editor, change, row)
    if values:
        raise ValidationError("A deletion takes no values.")
    cascade, fields = cascade_of(editor, row, conversation_id), editor.fields
    before = read_values(editor, row, fields)
    return Plan(
        editor=editor, change=change, row=row, title=str(row), fields=fields, before=before, after={}, cascade=cascade
    )


def plan_form(editor: Editor, change: RowChange, row: Model | None) -> Plan:
    values = change.get("values") or {}
    form = row_forms.open_form(editor, change["action"], copy(row), values)
    fields = row_forms.settable(editor, form)
    named = row_forms.fill_in(editor, form, values)
    before = {} if row is None else read_values(editor, row, fields)
    after = read_values(editor, form.instance, [each for each in fields if not each.many_to_many])
    for each in fields:
        if each.many_to_many:  # These reach the row only as it is saved.
            chosen, seen = form.cleaned_data.get(each.name) or (), before.get(each.name, [])
            is_same = {linked.pk for linked in chosen} == set(seen)
            after[each.name] = seen if is_same else seen_keys(editor, each, chosen)
    return Plan(
        editor=editor,
        change=change,
        row=form.instance,
        title="" if row is None else str(row),
        url=page_of(row),
        fields=fields,
        before=before,
        after=after,
        named=named,
        form=form,
    )


def _find(editor: Editor, change: RowChange) -> Model:
    """A row that is hidden gets the same refusal as one that does not exist."""
    if change.get("id") is None:
        raise ValidationError("Give the row's id.")
    with suppress(ValidationError, OverflowError):
        key = from_json(editor.table.model._meta.pk, change["id"])
        if rows := editor.allowed_rows(change["action"], [key]):
            return rows[0]
    raise ValidationError(f"There is no such row that the user may {change['action']}.")


def _conflicts(plans: list[Plan]) -> Iterator[str]:
    """What keeps changes that are each possible from being shown truly, or saved whole, in one batch."""
    if len({plan.editor.database for plan in plans}) > 1:
        yield "These tables are in different databases. Change the rows of each in a call of its own."
    deleted = {key for plan in plans if plan.cascade for key in plan.cascade.keys}
    for number, plan in enumerate(plans, 1):
        if plan.action == "change" and key_of(plan.row) in deleted:
            error = ValidationError("This row goes with one that this call deletes. Change it in an earlier call.")
            yield problem_with(number, plan.change, error)


def _claims(plan: Plan) -> list[tuple[Any, ...]]:
    """The unique values that the row will have. Its form compares them only with rows that are stored already."""
    meta = plan.row._meta
    groups: list[Any] = [(each.name,) for each in meta.concrete_fields if each.unique]
    groups += [*meta.unique_together, *(each.fields for each in meta.total_unique_constraints)]
    # A new row may get the values that its form does not have only as it is saved.
    known = [group for group in groups if plan.action != "add" or set(group) <= plan.form.fields.keys()]
    claims = [(tuple(group), [plan.row.serializable_value(name) for name in group]) for group in known]
    # An empty value may be filled in by `save()`, as a slug is.
    filled = [(group, values) for group, values in claims if None not in values and "" not in values]
    return [(meta.concrete_model, group, repr(values)) for group, values in filled]
