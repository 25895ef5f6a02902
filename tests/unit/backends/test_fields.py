"""What a kind with `LLM` and `FIELDS` tells its model of the object."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.db.models import IntegerChoices
from django.utils.translation import gettext_lazy

from chat_scopes.backends import field_values
from chat_scopes.service import sending
from chat_scopes.service.access import ScopeRef
from chat_scopes.testing import ScriptedModel
from chat_scopes.values.text import tokens_in
from tests.site.workshop.models import Entry, Project

EVENING = datetime(2026, 3, 2, 1, 30, tzinfo=UTC)  # 17:30 on 1 March in Los Angeles.
Urgency = IntegerChoices("Urgency", ["LOW", "VERY_HIGH"])


@pytest.fixture
def told(chat, configure, monkeypatch):
    """The instructions' lead, and the fields in them, for a project with a property `extra`."""

    def told(extra, time_zone=None):
        monkeypatch.setattr(Project, "extra", property(extra), raising=False)
        configure(agent=None, llm="test", fields=["name", "extra"], instructions="Be brief.")
        chat.model = ScriptedModel("Fine.")

        about = ScopeRef("project", str(chat.scope.pk))

        def send():
            chat.conversation_id = sending.post(chat.user, "hi", about, None, None, time_zone).conversation.uuid

        chat._answer(send)
        lead, _, values = chat.model.requests[0][-1].instructions.rpartition("\n")
        assert lead.startswith("Be brief.") and tokens_in(values) < 50_200
        assert json.loads(values)["name"] == "Lighthouse"
        return lead, json.loads(values)["extra"]

    return told


def entries(count, text="x"):
    Entry.objects.bulk_create(Entry(text=f"{number} {text}", process=0) for number in range(count))
    return Entry.objects.order_by("pk").values_list("text", flat=True)


def test_a_queryset_that_fits_is_given_whole(told):
    rows = entries(45)
    assert told(lambda project: rows.all())[1] == list(rows)


@pytest.mark.parametrize(("count", "text"), [(400, 'a "long" row ' * 200), (1200, "x")], ids=["long", "many"])
def test_rows_that_do_not_fit_are_cut_with_their_count(told, count, text):
    rows = entries(count, text)
    *given, note = told(lambda project: rows.all())[1]
    assert len(given) > 50 and given == list(rows[: len(given)])
    assert note == f"[Only the first {len(given)} of {count} are given.]"


@pytest.mark.parametrize(
    ("value", "note"),
    [
        ('"\n' * 300_000, "bytes cut"),
        (["é" * 300_000, "b"], "first 1 of 2"),
        ({"log": {"text": "a" * 900_000}, "level": 3}, '"level": 3'),
        (dict.fromkeys(range(90_000)), "of 90000"),
        (iter(int, 1), "of more than 1000"),
    ],
    ids=["text", "one long row", "nested", "many keys", "endless"],
)
def test_any_large_value_is_cut_and_says_so(told, value, note):
    assert note in json.dumps(told(lambda project: value)[1])


def test_times_are_in_the_users_zone_which_is_named_with_the_date(told):
    before = datetime.now(ZoneInfo("America/Los_Angeles"))
    lead, value = told(lambda project: {"due": [EVENING]}, "America/Los_Angeles")
    assert value == {"due": ["2026-03-01 17:30:00-08:00"]} and "the user's time zone, America/Los_Angeles" in lead
    assert any(f"Today is {day:%A, %Y-%m-%d}" in lead for day in (before, datetime.now(before.tzinfo)))


def test_the_sites_zone_serves_for_naive_times_and_an_unknown_zone(told, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    lead, value = told(lambda project: EVENING)
    assert value == "2026-03-02 10:30:00+09:00" and "the site's time zone, Asia/Tokyo" in lead
    assert told(lambda project: datetime(2026, 3, 2, 10, 30), "America/Los_Angeles")[1] == "2026-03-01 17:30:00-08:00"


def test_other_values_are_given_as_a_person_would_read_them(told):
    def values(project):
        return {
            "members": project.members,
            "rows": Project.objects.raw("SELECT * FROM workshop_project"),
            "choice": Urgency.VERY_HIGH,
            "late": timedelta(hours=-1),
            "price": Decimal("0E-8"),
            "photo": memoryview(b"abc"),
            "ratio": float("nan"),
            "never": datetime.max.replace(tzinfo=UTC),
            date(2026, 3, 1): (word for word in [gettext_lazy("Lamp"), None]),
        }

    assert told(values, "Asia/Tokyo")[1] == {
        "members": ["alice"],
        "rows": ["Lighthouse"],
        "choice": "Very High",
        "late": "minus 1:00:00",
        "price": "0.00000000",
        "photo": "[3 bytes of binary data]",
        "ratio": "nan",
        "never": "9999-12-31 23:59:59+00:00",
        "2026-03-01": ["Lamp", None],
    }


def test_a_property_that_fails_is_not_given_as_empty(told, caplog):
    assert told(lambda project: project.misspelt)[1] == field_values.UNREADABLE and "Project.extra" in caplog.text
    assert told(lambda project: Entry.objects.get())[1] is None
