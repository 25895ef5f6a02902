"""Reads the site's data as a user."""

from typing import Any

from django.db.models import Model

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading.query import run_query
from chat_scopes.policy import scopes, users
from chat_scopes.values.errors import denied
from chat_scopes.values.query_results import QueryResult


def query(user: Any, sql: str, *, kind: str, scope: Model | None = None, time_zone: str | None = None) -> QueryResult:
    """Run one SELECT over the kind's `DATA`. The user must reach `scope`, or without it, any scope of the kind."""
    user, wired = users.actor(user), scopes.get_kind(kind)
    if scope is None and isinstance(wired, scopes.ModelKind):
        if not wired.accessible(user).exists():
            raise denied("ACCESS gives this user no object")
    else:
        scopes.kind_of(scope, kind).reach(user, scopes.key_of(scope))
    return run_query(Catalog(user, wired.settings.DATA), sql, time_zone=time_zone)
