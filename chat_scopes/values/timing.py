"""When a task is due: one time, or a cron rule in a time zone. Times are epoch milliseconds."""

import time
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils.translation import gettext as _

from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import epoch_ms

# Enough runs to pass the end of an hour and of a day, where a rule's shortest gap may lie.
RUNS_CHECKED = 200
LAST_YEAR = 3000
MINUTE = 60_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Schedule:
    time_zone: str
    cron: str
    run_at: int | None

    def runs_after(self, moment: int, count: int) -> list[int]:
        if not self.cron:
            return [self.run_at] if self.run_at and self.run_at > moment else []
        rule = CronSim(self.cron, datetime.fromtimestamp(moment // 1000, ZoneInfo(self.time_zone)))
        # When clocks go back an hour repeats, and the rule may then give a time that is already past.
        return list(islice((due for run in rule if (due := epoch_ms(run)) > moment), count))


def parse(time_zone: str, cron: str | None, run_at: int | str | None, now: int, shortest: int) -> Schedule:
    """Validate a user's schedule, in a zone that exists. `shortest` is the smallest gap between runs, in seconds."""
    zone = ZoneInfo(time_zone)
    cron = " ".join((cron or "").split())
    if bool(cron) == bool(run_at):
        raise _bad("cron", _("Give either a cron rule or one time."))
    if run_at:
        return Schedule(zone.key, "", _moment(run_at, zone, now))
    if len(cron.split()) != 5 or len(cron) > 200:
        raise _bad("cron", _("A rule has five fields: minute, hour, day of month, month, day of week."))
    schedule = Schedule(zone.key, cron, None)
    try:
        runs = schedule.runs_after(now, RUNS_CHECKED)
    except (CronSimError, ValueError):
        ranges = _("A rule takes minutes 0-59, hours 0-23, days that its months have, months 1-12 and weekdays 0-7.")
        raise _bad("cron", ranges) from None
    if not runs:
        raise _bad("cron", _("This rule never comes due."))
    if any(later - earlier < shortest * 1000 for earlier, later in pairwise(runs)):
        raise _bad("cron", _("Runs must be at least %(count)g minutes apart.") % {"count": shortest / 60})
    return schedule


def _moment(run_at: int | str, zone: ZoneInfo, now: int) -> int:
    try:
        given = (
            datetime.fromisoformat(run_at.strip())
            if isinstance(run_at, str)
            else datetime.fromtimestamp(run_at / 1000, zone)
        )
        moment: int = epoch_ms(given if given.tzinfo else given.replace(tzinfo=zone))
    except (ValueError, OverflowError, OSError):
        raise _bad("runAt", _("Give a date and time, such as 2030-01-31T09:00.")) from None
    if moment <= now or given.year > LAST_YEAR:
        raise _bad("runAt", _("This time has passed.") if moment <= now else _("This time is too far off."))
    return moment


def _bad(field: str, sentence: str) -> Refused:
    return Refused("invalid_message", sentence, field=field)
