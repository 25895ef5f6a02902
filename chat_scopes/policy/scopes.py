"""A kind is one wired model: its objects, who may reach them, and its hooks."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connections
from django.db.models import Model, QuerySet
from django.utils.module_loading import import_string
from django.utils.text import capfirst

from chat_scopes.conf import KindSettings, conf
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.values.errors import denied
from chat_scopes.values.shapes import ChatScopeInfo, wire_id
from chat_scopes.values.text import storable


@dataclass(frozen=True)
class Kind:
    name: str
    settings: KindSettings

    @property
    def model(self) -> type[Model]:
        return apps.get_model(self.settings.MODEL)

    @property
    def label(self) -> str:
        return str(capfirst(self.model._meta.verbose_name_plural))

    def key(self, scope_id: Any) -> str:
        """The primary key as conversations store it: one string, however it was given."""
        try:
            return str(self.model._meta.pk.to_python(storable(str(scope_id))))
        except ValidationError:
            raise denied() from None

    def scope_id(self, key: str) -> int | str:
        return wire_id(self.model._meta.pk.to_python(key))

    def accessible(self, user: Any) -> QuerySet[Any]:
        allowed: QuerySet[Any] = call_hook(import_string(self.settings.ACCESS), user).all()
        if not issubclass(self.model, allowed.model._meta.concrete_model) and not issubclass(allowed.model, self.model):
            raise TypeError(f"{self.settings.ACCESS} must return a QuerySet of {self.settings.MODEL}")
        if allowed.query.combinator or allowed.query.is_sliced:  # Django cannot filter these any further.
            keys = allowed.values_list("pk", flat=True)
            nests = connections[allowed.db].features.allow_sliced_subqueries_with_in
            return self.model._base_manager.filter(pk__in=keys if nests else list(keys))
        return allowed

    def find(self, user: Any, key: Any) -> Any:
        """The object, if it exists and this user may reach it."""
        allowed = self.accessible(user)
        try:
            matching = allowed.filter(pk=key)
            return next(iter(matching[:1]), None)
        except (ValidationError, ValueError, OverflowError):
            return None

    def find_all(self, user: Any, keys: Iterable[str]) -> dict[str, Any]:
        """Those of these objects that exist and that this user may reach, by key."""
        valid = []
        for key in keys:
            with suppress(ValidationError):  # The kind may have been wired to another model before.
                valid.append(self.model._meta.pk.to_python(key))
        return {str(scope.pk): scope for scope in self.accessible(user).filter(pk__in=valid)}

    def describe(self, scope: Model, user: Any) -> ChatScopeInfo:
        info = hook(self.settings.INFO)
        return call_hook(info, scope, user) if info else ChatScopeInfo(id=scope.pk, title=str(scope))


def all_kinds() -> list[Kind]:
    return [Kind(name, settings) for name, settings in conf().SCOPES.items()]


def get_kind(name: str) -> Kind:
    if name not in conf().SCOPES:
        raise denied()
    return Kind(name, conf().SCOPES[name])


def reach(user: Any, kind: str, key: str) -> Any:
    """Return the scope if `ACCESS` allows it, or raise `Refused`. The user must have been read afresh."""
    scope = get_kind(kind).find(user, key)
    if scope is None:
        raise denied()
    return scope


def kinds_of(model: type[Model]) -> list[Kind]:
    """The kinds whose table holds this model's rows, through proxies and inheritance too."""
    return [kind for kind in all_kinds() if issubclass(model, kind.model._meta.concrete_model or kind.model)]


def kind_of(scope: Model, name: str | None = None) -> Kind:
    kinds = [kind for kind in kinds_of(scope.__class__) if name in (None, kind.name)]
    kinds = [kind for kind in kinds if kind.model is scope.__class__] or kinds
    if not kinds:
        called = f" called {name!r}" if name else ""
        raise LookupError(f"CHAT_SCOPES['SCOPES'] has no kind{called} for {scope.__class__.__name__}.")
    if len(kinds) > 1:
        names = ", ".join(kind.name for kind in kinds)
        raise LookupError(f"{scope.__class__.__name__} is wired as {names}: choose one with `kind`.")
    return kinds[0]
