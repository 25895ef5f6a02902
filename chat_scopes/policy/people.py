"""The users whom a host's hook names, such as `SHARE_WITH`. Each of them also needs the scope in their own `ACCESS`."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.db.models import Exists, Manager, QuerySet

from chat_scopes.models import database_alias
from chat_scopes.policy import revocations, scopes
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.policy.revocations import Viewer


class Appeal(NamedTuple):
    """A request to those whom the hook at `path` names for this scope and the user who asks."""

    path: str | None
    kind: str
    key: str
    asker: Any


def named_by(path: str | None, scope: Any, user: Any) -> QuerySet[Any]:
    """Each of them once, in a queryset that can be filtered further. Without the hook there are none."""
    everyone = get_user_model()._default_manager.using(database_alias())
    if (function := hook(path)) is None:
        return everyone.none()
    named = call_hook(function, scope, user)
    if not (isinstance(named, QuerySet | Manager) and issubclass(named.model, get_user_model())):
        raise TypeError(f"{path} must return a QuerySet of users, not {type(named)}")
    keys = named.values_list("pk", flat=True)
    # MariaDB takes no slice in a subquery.
    return everyone.filter(pk__in=list(keys) if keys.query.is_sliced else keys.using(everyone.db))


def others(path: str | None, kind: str, scope: Any, user: Any) -> list[Any]:
    """Those whom a user's request reaches. It never reaches the user."""
    return with_access(named_by(path, scope, user).exclude(pk=user.pk).order_by("pk"), kind, scopes.key_of(scope))


def not_ruled_out(path: str | None, kind: str, scope: Any, user: Any) -> list[Any]:
    """`others`, and also those for whom `ACCESS` has raised an exception, which may pass."""
    named = named_by(path, scope, user).exclude(pk=user.pk)
    viewers = {Viewer(each.pk, kind, scopes.key_of(scope)): each for each in named if each.is_active}
    lost = revocations.check(viewers).lost
    return [each for viewer, each in viewers.items() if viewer not in lost]


def addressed_to(user: Any, appeals: Collection[Appeal]) -> dict[Appeal, Any]:
    """`others` the other way round: the appeals that reach this user, each with its scope. It takes few statements."""
    candidates = [appeal for appeal in set(appeals) if appeal.path and appeal.asker.pk != user.pk]
    reached: dict[Appeal, Any] = {}
    for kind in {appeal.kind for appeal in candidates}:
        of_kind = [appeal for appeal in candidates if appeal.kind == kind]
        found = scopes.get_kind(kind).find_all(user, {appeal.key for appeal in of_kind})
        reached |= {appeal: found[appeal.key] for appeal in of_kind if appeal.key in found}
    own_row, pending = get_user_model()._default_manager.using(database_alias()).filter(pk=user.pk), list(reached)
    for start in range(0, len(pending), revocations.PER_STATEMENT):
        some = pending[start : start + revocations.PER_STATEMENT]
        tests = [Exists(named_by(each.path, reached[each], each.asker).filter(pk=user.pk)) for each in some]
        for appeal, is_named in zip(some, own_row.values_list(*tests).get(), strict=True):
            if not is_named:
                del reached[appeal]
    return reached


def with_access(users: Iterable[Any], kind: str, key: str) -> list[Any]:
    """Those of these users who are active and may reach the scope, in a few statements."""
    viewers = {Viewer(user.pk, kind, key): user for user in users if user.is_active}
    lost, unknown = revocations.check(viewers)
    return [user for viewer, user in viewers.items() if viewer not in lost and viewer not in unknown]
