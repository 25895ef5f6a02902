"""Whether a user may spend more: by the limits on tokens and cost, and by the host's own `BUDGET` rule."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from chat_scopes.conf import conf
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.store import usage
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import epoch_ms

# What a request is reckoned to cost until it has ended, in dollars. In tokens it is reckoned at `CONTEXT_TOKENS`.
RUNNING_REQUEST_COST = 5


def check(user: Any, scope: Any, account: str, running: int = 0) -> bool:
    """Raise `Refused` if a budget is spent. Months come first, so that the refusal names the later time.

    Returns whether something will be left after this many `running` requests. The host's own rule cannot tell that.
    """
    options = conf()
    has_room = not (running and options.BUDGET)
    zone = timezone.get_default_timezone() if settings.USE_TZ else None
    today = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    day = today, today + timedelta(days=1)
    month = today.replace(day=1), (today.replace(day=28) + timedelta(days=4)).replace(day=1)
    of_user, of_account = {"user_id": user.pk}, {"account": account} if account else None
    for setting, (start, end), whose, code in (
        ("MAX_ACCOUNT_COST_PER_MONTH", month, of_account, "over_account_budget"),
        ("MAX_COST_PER_MONTH", month, of_user, "over_budget"),
        ("MAX_ACCOUNT_COST_PER_DAY", day, of_account, "over_account_budget"),
        ("MAX_COST_PER_DAY", day, of_user, "over_budget"),
    ):
        if (limit := getattr(options, setting)) is not None and whose:
            cost = usage.cost_since(start, **whose)
            if cost >= limit:
                raise _over_budget(setting, code, end)
            has_room &= cost + running * RUNNING_REQUEST_COST < limit
    if (limit := options.MAX_TOKENS_PER_DAY) is not None:
        tokens = usage.tokens_since(user.pk, today)
        if tokens >= limit:
            raise _over_budget("MAX_TOKENS_PER_DAY", "over_daily_tokens", day[1], count=limit)
        has_room &= tokens + running * options.CONTEXT_TOKENS < limit
    if (budget := hook(options.BUDGET)) and (lifts := call_hook(budget, user, scope)):
        raise _over_budget("BUDGET", "over_budget", lifts)
    return has_room


def _over_budget(setting: str, code: str, lifts: datetime, **values: int) -> Refused:
    time = lifts.astimezone().strftime("%Y-%m-%d %H:%M %Z")
    message = ErrorText(code, time=time, **values)
    return Refused("quota_exceeded", message, retry_at=epoch_ms(lifts), cause=f"{setting} was reached")
