from datetime import datetime

import pytest

from chat_scopes import Refused
from chat_scopes.values import timing


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(
    ("cron", "after", "runs"),
    [
        ("0 9 * * *", "2027-03-27T08:00+01:00", ["2027-03-27T09:00+01:00", "2027-03-28T09:00+02:00"]),
        ("30 2 * * *", "2027-03-27T12:00+01:00", ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("30 2 * * *", "2027-10-31T00:00+02:00", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["2027-11-01T02:30+01:00", "2027-11-02T02:30+01:00"]),
    ],
)
def test_a_rule_is_right_across_daylight_saving(cron, after, runs):
    assert timing.Schedule("Europe/Paris", cron, None).runs_after(ms(after), 2) == [ms(run) for run in runs]


@pytest.mark.parametrize(
    ("zone", "cron", "run_at", "field"),
    [
        ("Mars/Olympus", "0 9 * * *", None, "timeZone"),
        ("../etc", "0 9 * * *", None, "timeZone"),
        ("localtime", "0 9 * * *", None, "timeZone"),
        ("Europe", "0 9 * * *", None, "timeZone"),
        ("UTC", "61 9 * * *", None, "cron"),
        ("UTC", "daily", None, "cron"),
        ("UTC", "0 0 30 2 *", None, "cron"),
        ("UTC", "0,59 0,23 * * *", None, "cron"),
        ("UTC", None, None, "cron"),
        ("UTC", "0 9 * * *", "2099-01-01", "cron"),
        ("UTC", None, "tomorrow", "runAt"),
        ("UTC", None, "2001-01-01T09:00", "runAt"),
        ("UTC", None, 10**30, "runAt"),
    ],
)
def test_a_bad_schedule_names_its_field(zone, cron, run_at, field):
    with pytest.raises(Refused, match=f"^{field}: ") as refusal:
        timing.parse(zone, cron, run_at, ms("2027-01-01T00:00Z"), 900)
    assert refusal.value.field == field


def test_a_zone_may_be_typed_loosely():
    assert timing.parse("america/new york ", "0 9 * * *", None, 0, 900).time_zone == "America/New_York"


def test_a_time_is_read_in_the_tasks_zone():
    schedule = timing.parse(" Europe/Paris", None, "2099-07-01 09:00", 0, 900)
    assert (schedule.run_at, schedule.in_words()) == (
        ms("2099-07-01T07:00Z"),
        "Once, on 2099-07-01 09:00 (Europe/Paris)",
    )
