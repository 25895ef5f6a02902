"""Lets a tool ask `ACCESS` again, and read its object afresh."""

from typing import Any

from chat_scopes.policy import scopes, users
from chat_scopes.values.context import TurnContext


def check_access(context: TurnContext) -> Any:
    """Return the turn's scope as it is now, or raise `Refused` if its user can no longer reach it."""
    return scopes.reach(users.read(context.user.pk).user, context.kind, scopes.key_of(context.scope))
