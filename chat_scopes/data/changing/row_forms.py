"""Fills in the host's form as if the user had opened it, set some fields and left all the others alone."""

import json
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Model
from django.utils.datastructures import MultiValueDict

from chat_scopes.backends.tool_results import in_sentences
from chat_scopes.data.changing.editors import Editor
from chat_scopes.data.changing.row_values import from_json, related_rows
from chat_scopes.values.row_changes import Action


def open_form(editor: Editor, action: Action, row: Model | None, values: dict[str, Any]) -> Any:
    """A form may look at its data as it is made, as to narrow one field's choices by another's value."""
    data = MultiValueDict({name: value if isinstance(value, list) else [value] for name, value in values.items()})
    form = editor.form_class(action, row)(data=data, instance=row)
    form.instance._state.db = editor.database  # Without a router, a new row would go to the default one.
    return form


def settable(editor: Editor, form: Any) -> list[Any]:
    """The model fields that are in both the table and the form. A new primary key would copy a row, not change it."""
    return [
        field
        for field in editor.fields
        if field.name in form.fields
        and not form.fields[field.name].disabled
        and (form.instance._state.adding or not field.primary_key)
    ]


def fill_in(editor: Editor, form: Any, values: dict[str, Any]) -> list[str]:
    """Validate the form with these JSON values, and return the names of their fields. Raises `ValidationError`."""
    fields = settable(editor, form)
    by_name = {name: field for field in fields for name in (field.name, field.attname)}
    if unknown := [name for name in values if name not in by_name]:
        others = ", ".join(field.name for field in fields) or "none"
        raise ValidationError(f"{', '.join(unknown)} cannot be set. The fields that can are: {others}.")
    named = [by_name[name].name for name in values]
    for name, value in values.items():
        try:
            _set(editor, form, by_name[name], value)
        except ValidationError as error:
            raise ValidationError(f"{name}: {in_sentences(error)}") from None
    others = form.fields.keys() - named
    secrets = {name: vars(form.instance).get(name) for name in others if _is_posted_empty(form.fields[name])}
    for name in others - secrets.keys():
        _leave_alone(form, name)
    if not form.is_valid():
        raise _errors(form, by_name)
    for name, stored in secrets.items():  # The form has seen them empty, as from a page, which must not erase them.
        if stored and not getattr(form.instance, name):
            setattr(form.instance, name, stored)
    return named


def _set(editor: Editor, form: Any, field: Any, given: Any) -> None:
    form_field = form.fields[field.name]
    try:
        value = from_json(field, given)
        if field.is_relation and value is not None:
            value = _choose(editor, form, field, value)
    except (ValueError, TypeError, OverflowError):
        raise ValidationError("This is not a value of that field.") from None
    if isinstance(form_field, forms.JSONField):
        value = json.dumps(value)
    elif isinstance(form_field, forms.MultiValueField):  # Such as the admin's pair of a date and a time.
        value = form_field.widget.decompress(value)
    # Widgets read inputs of any name and format, so the value is handed over directly.
    form_field.widget.value_from_datadict = lambda *args: value
    form_field.widget.value_omitted_from_data = lambda *args: False


def _choose(editor: Editor, form: Any, field: Any, value: Any) -> Any:
    """The form's value for a relation, which may refer only to rows that the user sees."""
    form_field, rows = form.fields[field.name], related_rows(editor, field, value)
    keys = value if field.many_to_many else [value]
    is_by_row = isinstance(form_field, forms.ModelChoiceField)  # It may name its rows by another field.
    if is_by_row and rows:
        form_field.queryset = form_field.queryset.using(next(iter(rows.values()))._state.db)
        if not editor.catalog.declares(field.related_model):  # Then the user sees only what the admin's form offers.
            offered = form_field.queryset.filter(pk__in=[row.pk for row in rows.values()])
            rows = {key: row for key, row in rows.items() if row in offered}
    if missing := [key for key in keys if key not in rows]:
        raise ValidationError(f"The user sees no such row: {missing[0]}.")
    if field.many_to_many and not form.instance._state.adding:
        _keep_hidden_links(editor, form, field)
    chosen = [form_field.prepare_value(rows[key]) if is_by_row else key for key in keys]
    return chosen if field.many_to_many else chosen[0]


def _keep_hidden_links(editor: Editor, form: Any, field: Any) -> None:
    linked = getattr(form.instance, field.name).using(editor.database)
    if hidden := list(linked.exclude(pk__in=editor.seen(field.related_model)).values_list("pk", flat=True)):
        form_field = form.fields[field.name]
        clean, rows = form_field.clean, field.related_model._base_manager.using(editor.database)
        form_field.required = False
        form_field.clean = lambda keys: rows.filter(pk__in=[*hidden, *(getattr(r, "pk", r) for r in clean(keys))])


def _is_posted_empty(form_field: forms.Field) -> bool:
    return isinstance(form_field.widget, forms.PasswordInput) and not form_field.widget.render_value


def _leave_alone(form: Any, name: str) -> None:
    """Django gives a disabled field its initial value, so that a checkbox or a relation is not cleared."""
    form_field, row = form.fields[name], form.instance
    form_field.disabled = True
    field = next((each for each in (*row._meta.concrete_fields, *row._meta.many_to_many) if each.name == name), None)
    if field is None or row._state.adding:
        return
    # Cleaning a stored value could change it, as by stripping text or dropping microseconds. A form that shows
    # another value than the stored one converts it back, though, so that one is cleaned.
    if field.many_to_many or form.initial.get(name) == field.value_from_object(row):
        stored = getattr(row, name).all() if field.many_to_many else getattr(row, name)
        form_field.clean, form_field.required = lambda *args: stored, False


def _errors(form: Any, shown: dict[str, Any]) -> ValidationError:
    """A message about any other field could quote its value."""
    hidden = ["The site's form does not accept this field as it is, and it cannot be set from the chat."]
    return ValidationError(
        {name: errors if name in (*shown, NON_FIELD_ERRORS) else hidden for name, errors in form.errors.items()}
    )
