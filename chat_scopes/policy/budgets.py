"""Whether a user has tokens left: by `MAX_TOKENS_PER_DAY`, and by the host's own `BUDGET` rule."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from chat_scopes.conf import conf
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.store import usage
from chat_scopes.values import sentences
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import epoch_ms


def check(user: Any, scope: Any) -> None:
    daily = conf().MAX_TOKENS_PER_DAY
    if daily is not None:
        zone = timezone.get_default_timezone() if settings.USE_TZ else None
        midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        if usage.tokens_since(user.pk, midnight) >= daily:
            raise _over_budget(sentences.OVER_DAILY_BUDGET, midnight + timedelta(days=1), count=daily)
    if (budget := hook(conf().BUDGET)) and (lifts := call_hook(budget, user, scope)):
        raise _over_budget(sentences.OVER_BUDGET, lifts)


def _over_budget(sentence: str, lifts: datetime, **values: int) -> Refused:
    time = lifts.astimezone().strftime("%Y-%m-%d %H:%M %Z")
    return Refused("quota_exceeded", sentence % {"time": time, **values}, retry_at=epoch_ms(lifts))
