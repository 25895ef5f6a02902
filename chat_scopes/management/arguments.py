"""What several commands take."""

from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from chat_scopes.models import database_alias


def add_user_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("user", help="The user's login name.")
    parser.add_argument("--pk", action="store_true", help="Take that as the user's primary key instead.")


def find_user(value: str, *, by_pk: bool = False) -> Any:
    """The user with this login name or primary key, also one whom the host's default manager hides."""
    model: Any = get_user_model()
    field = "pk" if by_pk else model.USERNAME_FIELD
    try:
        return model._base_manager.using(database_alias()).get(**{field: value})
    except (model.DoesNotExist, ValidationError, ValueError):
        raise CommandError(f"No user has the {field} {value!r}.") from None
    except model.MultipleObjectsReturned:
        raise CommandError(f"Several users have the {field} {value!r}.") from None
