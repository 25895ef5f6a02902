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
    ("cron", "run_at", "field"),
    [
        ("61 9 * * *", None, "cron"),
        ("daily", None, "cron"),
        ("0 0 30 2 *", None, "cron"),
        ("0,59 0,23 * * *", None, "cron"),
        (None, None, "cron"),
        ("0 9 * * *", "2099-01-01", "cron"),
        (None, "tomorrow", "runAt"),
        (None, "2001-01-01T09:00", "runAt"),
        (None, 10**30, "runAt"),
    ],
)
def test_a_bad_schedule_has_its_field_beside_the_sentence(cron, run_at, field):
    with pytest.raises(Refused) as refusal:
        timing.parse("UTC", cron, run_at, ms("2027-01-01T00:00Z"), 900)
    assert refusal.value.field == field and not refusal.value.message.startswith(field)


def test_a_time_is_read_in_the_tasks_zone():
    assert timing.parse("Europe/Paris", None, "2099-07-01 09:00", 0, 900).run_at == ms("2099-07-01T07:00Z")
