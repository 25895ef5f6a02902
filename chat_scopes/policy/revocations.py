"""Finds out which of many users have lost the object that they are looking at, in few statements."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.db.models import Exists, Model

from chat_scopes.models import database_alias
from chat_scopes.policy.scopes import ModelKind, get_kind
from chat_scopes.store.database import OUTAGE

logger = logging.getLogger("chat_scopes")

PER_STATEMENT = 100


class Viewer(NamedTuple):
    """A user who has a scope open."""

    user_id: Any
    kind: str
    key: str


class Revocations(NamedTuple):
    lost: set[Viewer]
    unknown: set[Viewer]  # Their `ACCESS` has raised an exception.


def check(viewers: Collection[Viewer]) -> Revocations:
    """Find those whose scope is no longer in their `ACCESS`.

    A model's `ACCESS` gives a lazy queryset for each user. Each becomes one `EXISTS` column of a shared statement.
    """
    everyone = get_user_model()._default_manager.using(database_alias())
    users = everyone.in_bulk({viewer.user_id for viewer in viewers})
    tests: dict[tuple[type[Model], str], list[tuple[Viewer, Exists]]] = defaultdict(list)
    found = Revocations(set(), set())
    for viewer in set(viewers):
        with _noting_failure([viewer], found):
            kind, user = get_kind(viewer.kind), users[viewer.user_id]
            if isinstance(kind, ModelKind):
                allowed = kind.accessible(user)
                tests[allowed.model, allowed.db].append((viewer, Exists(allowed.filter(pk=viewer.key))))
            elif not kind.find_all(user, [viewer.key]):
                found.lost.add(viewer)
    for (model, alias), pairs in tests.items():
        for start in range(0, len(pairs), PER_STATEMENT):
            batch = dict(pairs[start : start + PER_STATEMENT])
            with _noting_failure(batch, found):
                found.lost.update(_failing(model, alias, batch))
    return found


@contextmanager
def _noting_failure(viewers: Iterable[Viewer], found: Revocations) -> Iterator[None]:
    """One user's fault must not keep the others from being checked."""
    try:
        yield
    except OUTAGE:
        raise
    except Exception:
        logger.exception("ACCESS failed for an open socket: users=%s", [viewer.user_id for viewer in viewers])
        found.unknown.update(viewers)


def _failing(model: type[Model], alias: str, tests: dict[Viewer, Exists]) -> list[Viewer]:
    # The ORM cannot select from no table, so any one row of the scopes' table carries the columns.
    rows = model._base_manager.using(alias).order_by().values_list(*tests.values())[:1]
    passed = next(iter(rows), [False] * len(tests))
    return [viewer for viewer, has_access in zip(tests, passed, strict=True) if not has_access]
