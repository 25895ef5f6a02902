"""The system checks of a kind's `DATA`."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from difflib import get_close_matches
from importlib.util import find_spec
from inspect import signature
from typing import Any, NoReturn

from django.apps import apps
from django.contrib.auth import get_user_model
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.checks import CheckMessage, Error, Warning
from django.db import DatabaseError, connections, router
from django.db.models import ForeignObjectRel, ManyToManyField, Model, QuerySet
from django.forms import BaseModelForm
from django.utils.module_loading import import_string

from chat_scopes.conf import TableSettings
from chat_scopes.data.admin_tables import model_admins, unfollowed_rules
from chat_scopes.data.reading.dialects import DIALECTS
from chat_scopes.data.tables import field_named, type_of
from chat_scopes.policy.hooks import call_hook

ANNOTATE = "Annotate the queryset of ACCESS with a text or a number in its place, and name the annotation."


def check_tables(where: str, declared: dict[str, TableSettings]) -> Iterator[CheckMessage]:
    """`where` names the `DATA` in messages."""
    if declared and not find_spec("sqlglot"):
        hint = "Install chat_scopes with its [data] extra."
        yield Error(f"{where} is set, and sqlglot is not installed.", hint, id="chat_scopes.E009")
    models = {}
    for name, settings in declared.items():
        try:
            models[name] = apps.get_model(settings.MODEL)
        except (LookupError, ValueError):
            close = _closest(settings.MODEL, [model._meta.label for model in apps.get_models()])
            problem = f"{where}[{name!r}]['MODEL'] names no installed model: {settings.MODEL!r}."
            yield Error(problem, close or 'Name it as "app_label.ModelName".', id="chat_scopes.E004")
    for name, model in models.items():
        place, settings = f"{where}[{name!r}]", declared[name]
        sample = _sample(settings)
        yield from _table(place, name, settings, model)
        if sample is not None and sample.model._meta.concrete_model is not model._meta.concrete_model:
            problem = f"{place}['ACCESS'] gives a QuerySet of {sample.model._meta.label}."
            yield Error(problem, f"Return one of {model._meta.label}.", id="chat_scopes.E013")
        yield from _fields(f"{place}['FIELDS']", name, settings, models, sample)
        for key in ("CHANGE", "ADD"):
            if (action := getattr(settings, key)) and action.FORM:
                yield from _form(f"{place}[{key!r}]['FORM']", action.FORM, model, settings)
        if settings.ADMIN:
            yield from _admin(place, model, settings)
    vendors = []
    with suppress(DatabaseError):  # To tell MariaDB from MySQL, Django asks the server.
        vendors = sorted({connections[router.db_for_read(model)].display_name for model in models.values()})
    if len(vendors) > 1 or not set(vendors) <= DIALECTS.keys():
        hint = f"A kind's tables must all be in one of {', '.join(DIALECTS)}. Give the others a kind of their own."
        yield Error(f"{where} has tables in {' and '.join(vendors)}.", hint, id="chat_scopes.E013")


def _table(where: str, name: str, settings: TableSettings, model: type[Model]) -> Iterator[CheckMessage]:
    if not re.fullmatch("[a-z][a-z0-9_]{0,49}", name):
        hint = "It appears in SQL: use up to 50 small letters, digits and underscores."
        yield Error(f"{where} has a bad name.", hint, id="chat_scopes.E013")
    if model._meta.is_composite_pk or not type_of(model._meta.pk):
        hint = "Declare a model whose primary key is one column, of one of Django's own types."
        yield Error(f"{where}['MODEL'] has a primary key that cannot be a column.", hint, id="chat_scopes.E013")
    for key in ("ACCESS", "FIELDS"):
        if getattr(settings, key) is None and not settings.ADMIN:
            hint = "Give ACCESS, a function (user) -> QuerySet, and FIELDS, the only fields to be seen. Or give ADMIN."
            yield Error(f"{where}[{key!r}] is missing.", hint, id="chat_scopes.E002")


def _fields(
    where: str, table: str, settings: TableSettings, models: dict[str, type[Model]], sample: QuerySet[Any] | None
) -> Iterator[CheckMessage]:
    model = models[table]
    is_telling = sample is not None and not sample.query.is_empty() and not settings.ADMIN
    annotations = sample.query.annotation_select if sample is not None and is_telling else None
    for name in settings.FIELDS or ():
        if field := field_named(model, name):
            if problem := _problem(table, field, models):
                yield Error(f"{where} has {name!r}, {problem[0]}.", problem[1], id="chat_scopes.E014")
        elif annotations and name in annotations:
            if not type_of(annotations[name].output_field):
                yield Error(f"{where} has {name!r}, whose type cannot be a column.", ANNOTATE, id="chat_scopes.E014")
        else:
            close = _closest(name, [field.name for field in (*model._meta.fields, *model._meta.many_to_many)])
            hint = close or f"SQL cannot read a property or follow a path. {ANNOTATE}"
            if annotations is not None:
                yield Error(f"{where} names no field or annotation: {name!r}.", hint, id="chat_scopes.E014")
            elif close or hasattr(model, name):
                hint += " If ACCESS annotates it, silence this check."
                yield Warning(f"{where} names no field: {name!r}.", hint, id="chat_scopes.W006")


def _problem(table: str, field: Any, models: dict[str, type[Model]]) -> tuple[str, str] | None:
    """What is wrong with declaring this field, and a hint."""
    if isinstance(field, ForeignObjectRel):
        return "which is the far side of a relation", "Declare the other model as a table, with its own field."
    if isinstance(field, ManyToManyField):
        if field.related_model._meta.concrete_model not in [model._meta.concrete_model for model in models.values()]:
            return "whose other model is not in DATA", f"Declare {field.related_model._meta.label} too."
        if f"{table}_{field.name}".lower() in models:
            return f"whose link table would be called {table}_{field.name}, like another", "Rename that table."
    elif field.name == "password" and issubclass(field.model, AbstractBaseUser):
        return "which holds the hashes of passwords", "Leave it out."
    elif not type_of(field):
        return f"and a {type(field).__name__} cannot be a column", ANNOTATE
    return None


def _form(place: str, path: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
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


def _admin(place: str, model: type[Model], settings: TableSettings) -> Iterator[Error]:
    found = model_admins(model) if apps.is_installed("django.contrib.admin") else []
    if len(found) != 1:
        where = "several admin sites, and not with the default one" if found else "no admin site"
        hint = "Register it with one site, or give ACCESS and FIELDS in place of ADMIN."
        yield Error(f"{place} has ADMIN, but its model is registered with {where}.", hint, id="chat_scopes.E016")
        return
    for problem, hint in unfollowed_rules(found[0], settings):
        yield Error(f"{place}: {problem}", hint, id="chat_scopes.E017")


def _sample(settings: TableSettings) -> QuerySet[Any] | None:
    """What `ACCESS` gives a made-up superuser. None if it needs the database, or fails for such a user."""

    def refuse(*args: Any) -> NoReturn:
        raise RuntimeError("A system check may run before the tables exist.")

    try:
        with ExitStack() as stack:
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(refuse))
            user: Any = get_user_model()(pk=1)
            user.is_superuser = True
            allowed = call_hook(import_string(settings.ACCESS or ""), user).all()
            return allowed if isinstance(allowed, QuerySet) else None
    except Exception:
        return None


def _closest(name: str, known: list[str]) -> str | None:
    return next((f"Did you mean {close!r}?" for close in get_close_matches(name, known, 1, cutoff=0.75)), None)
