"""Reads the acting user afresh. Django caches permissions on a user object, so only a new one sees a revocation."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth import get_user_model

from chat_scopes.models import database_alias
from chat_scopes.values.errors import denied


@dataclass(frozen=True)
class CheckedUser:
    """Wraps an active user who was read for the current call, so that `checked` does not read them again."""

    user: Any


def checked(user: Any) -> CheckedUser:
    """Read a user again, unless they are a `CheckedUser` already. Refuses one who is anonymous or inactive."""
    if isinstance(user, CheckedUser):
        return user
    if not user.is_authenticated:
        raise denied("the user is anonymous")
    return read(user.pk)


def actor(user: Any) -> Any:
    """The user object of `checked`."""
    return checked(user).user


def read(user_id: Any) -> CheckedUser:
    users = get_user_model()._default_manager.using(database_alias())
    user = next(iter(users.filter(pk=user_id)), None)
    if user is None or not user.is_active:
        raise denied("the user is inactive or deleted")
    return CheckedUser(user)
