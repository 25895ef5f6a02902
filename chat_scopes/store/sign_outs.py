"""Who has signed out just now. It is how the processes that hold their sockets hear of it, with or without Redis."""

from typing import Any

from chat_scopes.models import SignOut
from chat_scopes.store import leases
from chat_scopes.store.database import atomic

# Django announces a sign-out before it ends the session, so a reader has to look at the login more than once.
RECENT_SECONDS = 5


def note(user_id: Any) -> None:
    with atomic():
        SignOut.objects.create(user_id=user_id, recent_until=leases.renewed(RECENT_SECONDS))
    # In a transaction of its own: on MariaDB, two that each insert a row and then scan the table deadlock.
    with atomic():
        SignOut.objects.filter(recent_until__lt=leases.Now()).delete()


def recent() -> set[Any]:
    """The primary keys of those users."""
    return set(SignOut.objects.filter(recent_until__gte=leases.Now()).values_list("user_id", flat=True))
