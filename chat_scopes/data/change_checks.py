"""System checks of a table's `FORM` and `ADMIN`."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.contrib.admin import ModelAdmin
from django.core.checks import Error
from django.db.models import Model
from django.forms import BaseModelForm
from django.utils.module_loading import import_string

from chat_scopes.conf import TableSettings
from chat_scopes.data.admin_tables import model_admins

# A `ModelAdmin` gives these methods one object at a time, so a query cannot ask them.
DECIDE_ROWS = ("has_view_permission", "has_view_or_change_permission", "get_object")
DECIDE_FIELDS = ("get_fieldsets", "get_fields", "get_exclude")


def check_changes(place: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
    """`place` names the table's entry in the settings."""
    for key in ("CHANGE", "ADD"):
        if (action := getattr(settings, key)) and action.FORM:
            yield from _check_form(f"{place}[{key!r}]['FORM']", action.FORM, model, settings)
    if settings.ADMIN:
        yield from _check_admin(place, model, settings)


def _check_form(place: str, path: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
    if settings.ADMIN:
        yield Error(f"{place} is given together with ADMIN.", "The ModelAdmin's form is used.", id="chat_scopes.E015")
        return
    hint = f"Name a ModelForm of {model._meta.label}, or leave FORM out for a form of FIELDS."
    try:
        form = import_string(path)
    except ImportError as error:
        yield Error(f"{place} cannot be imported: {error}", hint, id="chat_scopes.E015")
        return
    of_model = form._meta.model if isinstance(form, type) and issubclass(form, BaseModelForm) else None
    if of_model is None or of_model._meta.concrete_model is not model._meta.concrete_model:
        yield Error(f"{place} is not a ModelForm of that table's model.", hint, id="chat_scopes.E015")


def _check_admin(place: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
    found = model_admins(model) if apps.is_installed("django.contrib.admin") else []
    if len(found) != 1:
        where = "several admin sites, and not with the default one" if found else "no admin site"
        hint = "Register it with one site, or give ACCESS and FIELDS in place of ADMIN."
        yield Error(f"{place} has ADMIN, but its model is registered with {where}.", hint, id="chat_scopes.E016")
        return
    model_admin, name = found[0], type(found[0]).__name__
    if not settings.ACCESS and (method := _overridden(model_admin, DECIDE_ROWS)):
        hint = "Add ACCESS: a function that gives the rows which that method lets a user see."
        yield Error(f"{place}: {name}.{method}() cannot be applied to a query.", hint, id="chat_scopes.E017")
    # Without a list of fields, the page shows those of the form.
    methods = DECIDE_FIELDS if model_admin.fields or model_admin.fieldsets else (*DECIDE_FIELDS, "get_form")
    if not settings.FIELDS and (method := _overridden(model_admin, methods)):
        hint = "Add FIELDS, and leave out any field that a user sees on some rows only."
        yield Error(f"{place}: {name}.{method}() may show each row other fields.", hint, id="chat_scopes.E017")


def _overridden(model_admin: Any, methods: tuple[str, ...]) -> str | None:
    """The first of these that the host has written. `ChatAdminMixin` hides nothing."""
    bases = [base for base in type(model_admin).__mro__ if base not in ModelAdmin.__mro__]
    own = [base for base in bases if not base.__module__.startswith("chat_scopes.")]
    return next((method for method in methods if any(method in vars(base) for base in own)), None)
