"""The row that counts a user's messages per minute. Locking it makes their limits hold across processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import BigIntegerField, Case, F, Q, When

from chat_scopes.models import Allowance
from chat_scopes.store.database import atomic
from chat_scopes.values.grants import Limit
from chat_scopes.values.timing import MINUTE, now_ms


@contextmanager
def locked(user_id: Any, messages_per_minute: Limit | None = None) -> Iterator[None]:
    """A transaction that holds the user's row. With a limit, it also counts one message against that."""
    for _attempt in range(2):
        with atomic():
            if _take(user_id, messages_per_minute):
                yield
                return
        # The user may have no row yet. It is created in a transaction of its own, because MariaDB keeps a shared lock
        # on a duplicate, and two transactions that hold one deadlock.
        with atomic():
            first = Allowance(user_id=user_id, resets_at=now_ms() + MINUTE)
            Allowance.objects.bulk_create([first], ignore_conflicts=True)
    assert messages_per_minute
    raise messages_per_minute.refusal(retry_at=Allowance.objects.get(pk=user_id).resets_at)


def _take(user_id: Any, limit: Limit | None) -> int:
    row, now = Allowance.objects.filter(pk=user_id), now_ms()
    if limit is None:
        return row.update(used=F("used"))
    expired = Q(resets_at__lte=now)
    return row.filter(expired | Q(used__lt=limit.count)).update(
        used=Case(When(expired, then=1), default=F("used") + 1),  # First, since MariaDB would read the new `resets_at`.
        resets_at=Case(When(expired, then=now + MINUTE), default=F("resets_at"), output_field=BigIntegerField()),
    )
