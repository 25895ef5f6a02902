"""Rewrites a posted change form as if the user had made their edits to the object as it is now.

It compares three versions of each input: what the page showed, what was posted, and what a new page would show.
Django then validates and saves the result as it does any other form.
"""

import re
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.choices import flatten_choices
from django.utils.datastructures import MultiValueDict
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from chat_scopes.admin import shown_values
from chat_scopes.admin.shown_values import STATE, Inline, Inputs, Record, digests

# Markers that a record holds in place of digests. UNKNOWN: we cannot tell what the user saw. OVERRIDDEN: the user was
# told of the conflict, so their value wins.
UNKNOWN, OVERRIDDEN = ["unknown"], ["overridden"]
# What follows "steps-2-" in the name of a row's input. A second inline of the same relation has the prefix "steps-2".
FIELD_NAME = r"(?!\d+-|__prefix__-|[A-Z_]+_FORMS$).+"


class Merge:
    """Changes `data` and `files` in place. `current` is the record for the page that is shown if the Save fails."""

    def __init__(self, data: QueryDict, files: MultiValueDict[str, Any], shown: Record) -> None:
        self.data, self.files, self.shown = data, files, shown
        self.current: Record = {}
        self.conflicts: list[str] = []

    def allow_for_back(self, earlier: Record, refilled: list[str]) -> None:
        """After Back, a browser loads the page anew and fills in the inputs `refilled` as they were on the earlier one.

        Where the two pages differ, an edit may have been made to either.
        """
        changed = {name for name, values in self.shown.items() if earlier.get(name) != values}
        for name in self.shown:
            row = f"{name.rpartition('-')[0]}-{STATE}"
            if name in refilled and digests(self.data.getlist(name)) == earlier.get(name):
                self.shown[name] = earlier[name]
            elif {name, row} & changed and (name.endswith(STATE) or self._is_edited(name)):
                self.shown[name] = UNKNOWN

    def onto(self, form: forms.BaseForm, inlines: list[Inline]) -> None:
        """The forms are unbound, and show the object as it is now."""
        self.current = shown_values.record(form, inlines)
        self._merge_fields(form, "")
        for inline in inlines:
            self._line_up_rows(inline)
            for row in inline.formset.initial_forms:
                self._merge_row(row, inline)
        for name in self.shown:
            if name not in self.current and self._is_edited(name):
                self._refuse_lost(self.data.getlist(name))

    def _merge_row(self, row: Any, inline: Inline) -> None:
        state, title = row.add_prefix(STATE), f"{capfirst(row.instance._meta.verbose_name)} “{row.instance}”"
        if self.data.get(row.add_prefix("DELETE")) and self.shown.get(state) != self.current[state]:
            self.conflicts.append(_("%(field)s has been changed since you opened this page.") % {"field": title})
        if inline.can_change:
            self._merge_fields(row, f"{title}: ")

    def _merge_fields(self, form: forms.BaseForm, title: str) -> None:
        for field in shown_values.editable_fields(form):
            entries = shown_values.field_entries(field)
            if all(self.shown.get(name) in (now, OVERRIDDEN) for name, now in entries.items()):
                self.current |= {name: OVERRIDDEN for name in entries if self.shown[name] == OVERRIDDEN}
            elif not self._merge_field(field):
                self.conflicts.append(_changed(title + str(field.label), field))
                # Not a model field. Its initial value, such as the time, may differ on each page.
                if field.name not in form.initial:
                    self.current |= dict.fromkeys(entries, OVERRIDDEN)

    def _merge_field(self, field: forms.BoundField) -> bool:
        """Take over a stored value that is not the one that the page showed. Returns False for a conflict."""
        widget, name, value = field.field.widget, field.html_name, field.value()
        if field.field.show_hidden_initial:  # Django saves an inline row only if a value differs from this copy.
            self._set(shown_values.inputs_of(field.field.hidden_widget(), field.html_initial_name, value) or {})
        inputs = shown_values.inputs_of(widget, name, value)
        if inputs is not None and not any(self._is_edited(each) for each in inputs):
            self._set(inputs)
        elif inputs and _is_multiple_choice(widget) and self.shown[name] != UNKNOWN:
            self._merge_choices(name, inputs[name])
        else:
            return not field.field.has_changed(field.initial, widget.value_from_datadict(self.data, self.files, name))
        return True

    def _merge_choices(self, name: str, stored: list[str]) -> None:
        """Add what the user added and remove what they removed. Two such edits cannot conflict."""
        posted, shown = self.data.getlist(name), set(self.shown[name])
        kept = [value for value in stored if value in posted or shown.isdisjoint(digests([value]))]
        added = [value for value in posted if value not in stored and shown.isdisjoint(digests([value]))]
        self.data.setlist(name, kept + added)

    def _line_up_rows(self, inline: Inline) -> None:
        """Renumber an inline's posted rows to match the stored ones. The user's new rows follow them."""
        formset = inline.formset
        prefix, key_name = formset.prefix, formset.model._meta.pk.name
        shown_keys, stored_keys = (_row_keys(each, prefix, key_name) for each in (self.shown, self.current))
        total = self.data.get(f"{prefix}-TOTAL_FORMS", "")
        if shown_keys == stored_keys and total:
            return
        stored_at = {key: index for index, key in enumerate(stored_keys)}
        places = {index: stored_at[key] for index, key in enumerate(shown_keys) if key in stored_at}
        deleted = [index for index in range(len(shown_keys)) if index not in places]
        new_rows = [index for index in deleted if self._revive(inline, f"{prefix}-{index}-")]
        new_rows += range(len(shown_keys), min(int(total) if total.isdecimal() else 0, formset.absolute_max))
        places |= {index: place for place, index in enumerate(new_rows, len(stored_keys))}
        _renumber(self.data, prefix, places)
        _renumber(self.files, prefix, places)
        existing = {index: place for index, place in places.items() if place < len(stored_keys)}
        _renumber(self.shown, prefix, existing)
        self.data[f"{prefix}-INITIAL_FORMS"] = str(len(stored_keys))
        self.data[f"{prefix}-TOTAL_FORMS"] = str(len(stored_keys) + len(new_rows))
        for row in formset.initial_forms:
            key = shown_values.key_field(row)
            self.data.setdefault(key.html_name, str(key.value()))

    def _revive(self, inline: Inline, row: str) -> bool:
        """Keep a row that has been deleted as a new row, if the user has edited it. Returns whether it is kept."""
        names = [name for name in self.shown if _in_row(name, row)]
        edited = [name for name in names if self._is_edited(name)]
        if self.data.get(f"{row}DELETE") or not (edited or any(_in_row(name, row) for name in self.files)):
            return False
        if not inline.can_add:
            self._refuse_lost([value for name in edited for value in self.data.getlist(name)])
            return False
        sentence = _("A row of “%(name)s” that you have edited has been deleted. It is shown below as a new row.")
        self.conflicts.append(sentence % {"name": capfirst(inline.formset.model._meta.verbose_name_plural)})
        if (key := shown_values.key_field(inline.formset.empty_form)).is_hidden:
            self.data.pop(row + key.name, None)
        return True

    def _refuse_lost(self, typed: list[str]) -> None:
        sentence = _("You entered “%(value)s” in a field that can no longer be edited.")
        self.conflicts.append(sentence % {"value": ", ".join(typed)})

    def _is_edited(self, name: str) -> bool:
        """An input that the page did not have has not been edited."""
        return name in self.shown and not name.endswith(STATE) and digests(self.data.getlist(name)) != self.shown[name]

    def _set(self, inputs: Inputs) -> None:
        for name, values in inputs.items():
            self.data.pop(name, None)
            if values:
                self.data.setlist(name, values)


def _is_multiple_choice(widget: Any) -> bool:
    inner = widget.widget if isinstance(widget, RelatedFieldWidgetWrapper) else widget
    return getattr(inner, "allow_multiple_selected", False)


def _row_keys(record: Record, prefix: str, key_name: str) -> list[str]:
    keys: list[str] = []
    while (key := record.get(f"{prefix}-{len(keys)}-{key_name}")) is not None:
        keys.append("".join(key))
    return keys


def _in_row(name: str, row: str) -> bool:
    return bool(re.fullmatch(re.escape(row) + FIELD_NAME, name))


def _renumber(entries: dict[str, Any], prefix: str, places: dict[int, int]) -> None:
    """Move each row's entries to its new place, and drop those of rows that have none."""
    pattern = re.compile(rf"((?:initial-)?{re.escape(prefix)})-(\d{{1,9}})-({FIELD_NAME})")
    taken = [(match, entries.pop(name)) for name in list(entries) if (match := pattern.fullmatch(name))]
    put = entries.setlist if isinstance(entries, MultiValueDict) else entries.__setitem__
    for match, values in taken:
        if (place := places.get(int(match[2]))) is not None:
            put(f"{match[1]}-{place}-{match[3]}", values)


def _changed(label: str, field: forms.BoundField) -> str:
    inputs = shown_values.inputs_of(field.field.widget, field.html_name, field.value())
    if inputs is None:
        return _("%(field)s has been changed since you opened this page.") % {"field": label}
    value = " ".join(_in_words(field.field, value) for values in inputs.values() for value in values)
    if isinstance(field.value(), bool):
        value = _("Yes") if field.value() else _("No")
    return _("%(field)s has been changed to “%(value)s” since you opened this page.") % {"field": label, "value": value}


def _in_words(field: forms.Field, value: str) -> str:
    if isinstance(field, forms.ModelChoiceField):
        with suppress(ValidationError):
            chosen = forms.ModelChoiceField.to_python(field, value)
            return "" if chosen is None else field.label_from_instance(chosen)
        return value
    choices: list[tuple[Any, Any]] = list(flatten_choices(getattr(field, "choices", [])))
    return next((str(label) for choice, label in choices if str(choice) == value), value)
