"""A kind is one entry of `SCOPES`: what its chats are about, who may reach that, and its hooks.

A kind without `MODEL` has a single scope, which is `None` and has the key `NO_OBJECT`. Code that goes through `Kind`,
`reach` and `key_of` works for both sorts.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connections
from django.db.models import Manager, Model, QuerySet
from django.utils.module_loading import import_string
from django.utils.text import capfirst

from chat_scopes.conf import KindSettings, conf
from chat_scopes.policy.hooks import call_hook, hook, timed
from chat_scopes.values.errors import denied
from chat_scopes.values.shapes import ChatScopeInfo, wire_id
from chat_scopes.values.text import storable

NO_OBJECT = "-"


@dataclass(frozen=True)
class Kind(ABC):
    name: str
    settings: KindSettings

    @property
    @abstractmethod
    def label(self) -> str:
        """Its name for people, in the active language."""

    @abstractmethod
    def key(self, scope_id: Any) -> str:
        """A scope's id as conversations store it: one string, however it was given."""

    @abstractmethod
    def scope_id(self, key: str) -> int | str:
        """A stored key as clients get it."""

    @abstractmethod
    def reach(self, user: Any, key: str) -> Any:
        """Return the scope if `ACCESS` allows it, or raise `Refused`."""

    @abstractmethod
    def find_all(self, user: Any, keys: Iterable[str]) -> dict[str, Any]:
        """Those of these scopes that exist and that this user may reach, by key."""

    def describe(self, scope: Model | None, user: Any) -> ChatScopeInfo:
        if scope is None:
            return ChatScopeInfo(id=NO_OBJECT, title=self.label)
        info = hook(self.settings.INFO)
        return call_hook(info, scope, user) if info else ChatScopeInfo(id=scope.pk, title=str(scope))


class ObjectlessKind(Kind):
    """A chat about no object."""

    @property
    def label(self) -> str:
        return str(self.settings.LABEL or capfirst(self.name.replace("_", " ").replace("-", " ")))

    def key(self, scope_id: Any) -> str:
        if scope_id not in (None, NO_OBJECT):
            raise denied()
        return NO_OBJECT

    def scope_id(self, key: str) -> int | str:
        return NO_OBJECT

    def allows(self, user: Any) -> bool:
        allowed = call_hook(import_string(self.settings.ACCESS), user)
        if isinstance(allowed, QuerySet | Manager):  # MODEL was forgotten, so this must not count as a yes.
            raise TypeError(f"{self.settings.ACCESS} must return True or False, since {self.name!r} has no MODEL")
        return bool(allowed)

    def reach(self, user: Any, key: str) -> None:
        if not self.find_all(user, [key]):
            raise denied("ACCESS does not allow this user")

    def find_all(self, user: Any, keys: Iterable[str]) -> dict[str, Any]:
        # Any other key is from a time when the kind had a model.
        return {NO_OBJECT: None} if NO_OBJECT in keys and self.allows(user) else {}


class ModelKind(Kind):
    """Chats about the objects of one model."""

    @property
    def model(self) -> type[Model]:
        return apps.get_model(self.settings.MODEL or "")

    @property
    def label(self) -> str:
        return str(self.settings.LABEL or capfirst(self.model._meta.verbose_name_plural))

    def key(self, scope_id: Any) -> str:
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
            return next(iter(self._fetch(allowed.filter(pk=key)[:1])), None)
        except (ValidationError, ValueError, OverflowError):
            return None

    def reach(self, user: Any, key: str) -> Any:
        scope = self.find(user, key)
        if scope is None:
            raise denied("the object does not exist, or ACCESS leaves it out")
        return scope

    def find_all(self, user: Any, keys: Iterable[str]) -> dict[str, Any]:
        valid = []
        for key in keys:
            with suppress(ValidationError):  # The kind may have been wired to another model before.
                valid.append(self.model._meta.pk.to_python(key))
        return {str(scope.pk): scope for scope in self._fetch(self.accessible(user).filter(pk__in=valid))}

    def _fetch(self, allowed: QuerySet[Any]) -> list[Any]:
        with timed(f"the query of {self.settings.ACCESS}"):
            return list(allowed)


def all_kinds() -> list[Kind]:
    return [get_kind(name) for name in conf().SCOPES]


def model_kinds() -> list[ModelKind]:
    return [kind for kind in all_kinds() if isinstance(kind, ModelKind)]


def get_kind(name: str) -> Kind:
    if name not in conf().SCOPES:
        raise denied("SCOPES has no such kind")
    settings = conf().SCOPES[name]
    return ObjectlessKind(name, settings) if settings.MODEL is None else ModelKind(name, settings)


def label_of(name: str) -> str:
    """A stored kind's name for people. One that is no longer wired has only its name."""
    return get_kind(name).label if name in conf().SCOPES else name


def is_objectless(name: str | None) -> bool:
    return name in conf().SCOPES and conf().SCOPES[name].MODEL is None


def key_of(scope: Model | None) -> str:
    return NO_OBJECT if scope is None else str(scope.pk)


def reach(user: Any, kind: str, key: str) -> Any:
    """Return the scope if `ACCESS` allows it, or raise `Refused`. The user must have been read afresh."""
    return get_kind(kind).reach(user, key)


def kinds_of(model: type[Model]) -> list[ModelKind]:
    """The kinds whose table holds this model's rows, through proxies and inheritance too."""
    return [kind for kind in model_kinds() if issubclass(model, kind.model._meta.concrete_model or kind.model)]


def kind_of(scope: Model | None, name: str | None = None) -> Kind:
    """The kind of a chat about this object, or about none. `name` is needed only if several kinds fit."""
    if scope is None:
        return _only([kind for kind in all_kinds() if isinstance(kind, ObjectlessKind)], name, "a chat about no object")
    if isinstance(scope, str):  # As from a template, where it is also what a misspelt variable gives.
        raise LookupError(f'A chat is about a model instance, not {scope!r}. For no object, give only kind="...".')
    return kind_of_model(scope.__class__, name)


def kind_of_model(model: type[Model], name: str | None = None) -> Kind:
    kinds = [kind for kind in kinds_of(model) if name in (None, kind.name)]
    return _only([kind for kind in kinds if kind.model is model] or kinds, name, model.__name__)


def _only(candidates: Iterable[Kind], name: str | None, subject: str) -> Kind:
    kinds = [kind for kind in candidates if name in (None, kind.name)]
    if not kinds:
        called = f" called {name!r}" if name else ""
        raise LookupError(f"CHAT_SCOPES['SCOPES'] has no kind{called} for {subject}.")
    if len(kinds) > 1:
        names = ", ".join(kind.name for kind in kinds)
        raise LookupError(f"{capfirst(subject)} is wired as {names}: choose one with `kind`.")
    return kinds[0]
