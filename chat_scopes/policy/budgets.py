"""Whether a user has tokens left: by `MAX_TOKENS_PER_DAY`, and by the host's own `BUDGET` rule."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.store import usage
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import epoch_ms


def check(user: Any, scope: Any) -> None:
    daily = conf().MAX_TOKENS_PER_DAY
    if daily is not None:
        zone = timezone.get_default_timezone() if settings.USE_TZ else None
        midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        if usage.tokens_since(user.pk, midnight) >= daily:
            used_up = _("You have used your budget of %(count)d tokens a day.") % {"count": daily}
            raise _over_budget(used_up, midnight + timedelta(days=1))
    if (budget := hook(conf().BUDGET)) and (lifts := call_hook(budget, user, scope)):
        raise _over_budget(_("You have used your budget."), lifts)


def _over_budget(sentence: str, lifts: datetime) -> Refused:
    when = _("It lifts at %(time)s.") % {"time": lifts.astimezone().strftime("%Y-%m-%d %H:%M %Z")}
    return Refused("quota_exceeded", f"{sentence} {when}", retry_at=epoch_ms(lifts))
