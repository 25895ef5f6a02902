"""Who may start a turn, and how often. Every limit counts across processes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db.models import F, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Allowance, Turn, Usage
from chat_scopes.policy.scopes import get_kind, hook
from chat_scopes.runtime.pools import call_hook
from chat_scopes.store.locking import atomic
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.shapes import epoch_ms

MINUTE = 60_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def fresh_user(user_id: Any) -> Any:
    """Django caches permissions on a user object, so only a new object sees that one was revoked."""
    user = next(iter(get_user_model()._default_manager.filter(pk=user_id)), None)
    if user is None or not user.is_active:
        raise denied()
    return user


def reach(user: Any, kind: str, key: str) -> Any:
    """The scope, for a freshly read user."""
    scope = get_kind(kind).find(user, key)
    if scope is None:
        raise denied()
    return scope


def check_budget(user: Any, scope: Any) -> None:
    daily = conf().MAX_TOKENS_PER_DAY
    if daily is not None:
        zone = timezone.get_default_timezone() if settings.USE_TZ else None
        midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        today = Usage.objects.filter(user_id=user.pk, created_at__gte=midnight)
        if today.aggregate(spent=Sum(F("input_tokens") + F("output_tokens"), default=0))["spent"] >= daily:
            used_up = _("You have used your budget of %(count)d tokens a day.") % {"count": daily}
            raise _over_budget(used_up, midnight + timedelta(days=1))
    if (budget := hook(conf().BUDGET)) and (lifts := call_hook(budget, user, scope)):
        raise _over_budget(_("You have used your budget."), lifts)


def _over_budget(sentence: str, lifts: datetime) -> Refused:
    when = _("It lifts at %(time)s.") % {"time": lifts.astimezone().strftime("%Y-%m-%d %H:%M %Z")}
    return Refused("quota_exceeded", f"{sentence} {when}", retry_at=epoch_ms(lifts))


@contextmanager
def locked_user(user_id: Any, *, spend: int = 0) -> Iterator[None]:
    """A transaction that holds the user's limits, and counts `spend` messages against their rate."""
    now, limit = now_ms(), conf().MAX_MESSAGES_PER_MINUTE
    mine = Allowance.objects.filter(pk=user_id)
    room = mine.filter(resets_at__gt=now, used__lte=limit - spend) if spend else mine
    for _attempt in range(2):
        with atomic():
            new_minute = mine.filter(resets_at__lte=now)
            if room.update(used=F("used") + spend) or new_minute.update(used=spend, resets_at=now + MINUTE):
                yield
                return
        # A transaction of its own: MariaDB keeps a shared lock on a duplicate, and two of those deadlock.
        with atomic():
            Allowance.objects.bulk_create([Allowance(user_id=user_id, resets_at=now + MINUTE)], ignore_conflicts=True)
    sentence = _("You can send at most %(count)d messages a minute. Wait a moment, then try again.") % {"count": limit}
    raise Refused("rate_limited", sentence, retry_at=mine.get().resets_at)


def check_running(user_id: Any) -> None:
    limit = conf().MAX_RUNNING_TURNS
    if Turn.objects.filter(live_owner_id=user_id).count() >= limit:
        sentence = _("You can have at most %(count)d answers running. Wait for one, or stop it.") % {"count": limit}
        raise Refused("rate_limited", sentence)


def check_queue(queued: int) -> None:
    limit = conf().MAX_QUEUED_MESSAGES
    if queued >= limit:
        sentence = _("A conversation can have at most %(count)d queued messages. Wait for the answer.") % {
            "count": limit
        }
        raise Refused("rate_limited", sentence)
