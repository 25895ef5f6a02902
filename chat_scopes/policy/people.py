"""The users whom a host's hook names, such as `SHARE_WITH`. Each of them also needs the scope in their own `ACCESS`."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Manager, QuerySet

from chat_scopes.models import database_alias
from chat_scopes.policy import revocations
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.policy.revocations import Viewer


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


def with_access(users: Iterable[Any], kind: str, key: str) -> list[Any]:
    """Those of these users who are active and may reach the scope, in a few statements."""
    viewers = {Viewer(user.pk, kind, key): user for user in users if user.is_active}
    lost, unknown = revocations.check(viewers)
    return [user for viewer, user in viewers.items() if viewer not in lost and viewer not in unknown]
