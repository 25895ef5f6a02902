"""Records what a change form shows, so that a later Save can tell the user's edits from anybody else's.

A record maps the name of each input to digests of the values that a browser would post for it, if it were left alone.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib.admin.widgets import ManyToManyRawIdWidget, RelatedFieldWidgetWrapper
from django.db.models import Model
from django.utils.crypto import salted_hmac

Inputs = dict[str, list[str]]
Record = dict[str, list[str]]

# Ends the name of an entry that stands for no input: the state of a whole inline row, or of a field such as a file's.
STATE = "*"
# The `value_from_datadict` methods whose input names and formats we know. Other widgets may use any.
KNOWN_READERS = {
    widget.value_from_datadict
    for widget in (
        forms.Widget,
        forms.CheckboxInput,
        forms.Select,
        forms.NullBooleanSelect,
        forms.SelectMultiple,
        ManyToManyRawIdWidget,
    )
}


@dataclass(frozen=True)
class Inline:
    formset: Any
    can_add: bool
    can_change: bool


def record(form: forms.BaseForm, inlines: Iterable[Inline]) -> Record:
    """The forms must be unbound."""
    entries: Record = {}
    for field in editable_fields(form):
        entries |= field_entries(field)
    for inline in inlines:
        for row in inline.formset.initial_forms:
            entries[row.add_prefix(STATE)] = digests([_state(row.instance)])
            entries |= field_entries(key_field(row))
            for field in editable_fields(row) if inline.can_change else ():
                entries |= field_entries(field)
    return entries


def load(posted: str) -> Record | None:
    """The record that a page has sent back. It needs no signature: at worst, a forged one is an ordinary Save."""
    try:
        return {name: [str(digest) for digest in values] for name, values in json.loads(posted).items()}
    except (ValueError, TypeError, AttributeError):
        return None


def editable_fields(form: forms.BaseForm) -> Iterator[forms.BoundField]:
    return (field for field in form if not field.field.disabled)


def key_field(row: Any) -> forms.BoundField:
    field: forms.BoundField = row[row.instance._meta.pk.name]
    return field


def field_entries(field: forms.BoundField) -> Record:
    inputs = inputs_of(field.field.widget, field.html_name, field.value())
    if inputs is None:
        return {field.html_name + STATE: digests([str(field.value())])}
    return {name: digests(values) for name, values in inputs.items()}


def inputs_of(widget: Any, name: str, value: Any) -> Inputs | None:
    """What a browser posts for a widget that shows this value, or `None` if we cannot know."""
    if isinstance(widget, RelatedFieldWidgetWrapper):
        return inputs_of(widget.widget, name, value)
    if type(widget).value_from_datadict is forms.MultiWidget.value_from_datadict:
        pieces = iter(value if isinstance(value, list | tuple) else widget.decompress(value))
        inputs: Inputs = {}
        for part, suffix in zip(widget.widgets, widget.widgets_names, strict=True):
            if (of_part := inputs_of(part, name + suffix, next(pieces, None))) is None:
                return None
            inputs |= of_part
        return inputs
    if type(widget).value_from_datadict not in KNOWN_READERS or isinstance(widget, forms.PasswordInput):
        return None
    shown = widget.format_value(value)
    if isinstance(widget, forms.CheckboxInput):
        return {name: [shown or "on"] if widget.check_test(value) else []}
    return {name: [str(each) for each in shown] if isinstance(shown, list) else ["" if shown is None else str(shown)]}


def _state(row: Model) -> str:
    deferred = row.get_deferred_fields()
    return repr([column.value_to_string(row) for column in row._meta.concrete_fields if column.attname not in deferred])


def digests(values: Iterable[str]) -> list[str]:
    """Hash inputs' values, ignoring what a browser changes by itself. The key keeps hidden columns secret."""
    texts = {re.sub(r"\r\n?", "\n", value) for value in values if value}
    return sorted(salted_hmac(__name__, text, algorithm="sha256").hexdigest()[:16] for text in texts)
