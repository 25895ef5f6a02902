"""A schedule as a sentence in the active language."""

import re
from datetime import datetime, time
from zoneinfo import ZoneInfo

from babel.core import get_global, parse_locale
from cron_descriptor import Options, get_description
from cronsim import CronSim
from django.utils.dates import WEEKDAYS
from django.utils.formats import date_format, time_format
from django.utils.translation import get_language, to_locale
from django.utils.translation import gettext as _

from chat_scopes.values.timing import Schedule

AT_ONE_TIME_OF_DAY = re.compile(r"(\d+) (\d+) (\S+) \* (\S+)", re.ASCII)


def in_words(schedule: Schedule) -> str:
    if schedule.cron:
        when = _usual_rule(schedule.cron) or _any_rule(schedule.cron)
    else:
        local = datetime.fromtimestamp((schedule.run_at or 0) // 1000, ZoneInfo(schedule.time_zone))
        when = _("Once, on %(date)s at %(time)s") % {"date": date_format(local), "time": time_format(local.time())}
    # Translators: a schedule and its time zone, as in "Every day at 9 a.m. (Europe/Paris)".
    return _("%(schedule)s (%(zone)s)") % {"schedule": when, "zone": schedule.time_zone}


def _usual_rule(cron: str) -> str | None:
    """The patterns that the task editor offers, in sentences that a site can translate like any other."""
    if cron == "0 * * * *":
        return _("Every hour")
    found = AT_ONE_TIME_OF_DAY.fullmatch(cron)
    if found is None:
        return None
    minute, hour, day, weekday = found.groups()
    values = {"time": time_format(time(int(hour), int(minute)))}
    if (day, weekday) == ("*", "*"):
        return _("Every day at %(time)s") % values
    if (day, weekday) == ("*", "1-5"):
        return _("Every weekday at %(time)s") % values
    if day == "*" and weekday.isdecimal():
        # Cron counts from Sunday, and Django from Monday.
        return _("Every %(weekday)s at %(time)s") % {**values, "weekday": WEEKDAYS[(int(weekday) - 1) % 7]}
    if day.isdecimal() and weekday == "*":
        return _("On day %(day)s of every month at %(time)s") % {**values, "day": day}
    return None


def _any_rule(cron: str) -> str:
    """The library that runs the rule explains it best, but only in English."""
    locale = to_locale(get_language() or "en")
    language = locale.partition("_")[0]
    if language == "en":
        return CronSim(cron, datetime.now()).explain()
    # cron-descriptor names its catalogues by language and country, so "de" and "de_AT" have to become "de_DE".
    likely = get_global("likely_subtags")
    country = parse_locale(likely.get(locale) or likely.get(language, "en"))[1]
    return str(get_description(cron, Options(locale_code=f"{language}_{country}")))
