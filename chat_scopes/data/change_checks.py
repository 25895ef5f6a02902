"""System checks of a table's `FORM` and `ADMIN`."""

from collections.abc import Iterator
from inspect import signature

from django.apps import apps
from django.core.checks import Error
from django.db.models import Model
from django.forms import BaseModelForm
from django.utils.module_loading import import_string

from chat_scopes.conf import TableSettings
from chat_scopes.data.admin_tables import model_admins, unfollowed_rules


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
        return
    for name, each in signature(form).parameters.items():
        is_needed = each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if is_needed and name not in ("data", "instance", "user"):
            hint = "A form is given only data, instance and user. Write a subclass that needs no more."
            yield Error(f"{place} needs the argument {name!r}.", hint, id="chat_scopes.E015")


def _check_admin(place: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
    found = model_admins(model) if apps.is_installed("django.contrib.admin") else []
    if len(found) != 1:
        where = "several admin sites, and not with the default one" if found else "no admin site"
        hint = "Register it with one site, or give ACCESS and FIELDS in place of ADMIN."
        yield Error(f"{place} has ADMIN, but its model is registered with {where}.", hint, id="chat_scopes.E016")
        return
    for problem, hint in unfollowed_rules(found[0], settings):
        yield Error(f"{place}: {problem}", hint, id="chat_scopes.E017")
