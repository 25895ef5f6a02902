"""What a model is told of the tables."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from chat_scopes.data.reading.description import describe_tables
from tests.data.reading.conftest import catalog, refusal, rows
from tests.site.depot import wiring
from tests.site.depot.models import Shipment, Specimen
from tests.site.workshop.models import Topic

on_sqlite = pytest.mark.parametrize("depot_connection", ["sqlite"], indirect=True)


def test_it_has_the_dialect_the_tables_the_object_and_the_day(database):
    before = datetime.now(zone := ZoneInfo("Pacific/Kiritimati"))
    text = describe_tables(catalog(), scope=Shipment(pk=2), time_zone=zone.key)
    for words in [
        f"one {database.display_name} SELECT",
        "-- A price includes VAT.\n-- For its labels, join shipment_labels.\nCREATE TABLE shipment (\n"
        "  id integer PRIMARY KEY,\n  client_id integer REFERENCES client(id),\n  price decimal,\n"
        "  state text, -- One of: 'open', 'sent' (On its way), 'lost'.\n",
        "  due date NULL\n);",
        "  city text -- Where the goods go.\n",
        "  label_id integer REFERENCES label(id)\n",
        '"This shipment" is the one with shipment.id = 2.',
        "time zone is Pacific/Kiritimati",
    ]:
        assert words in text
    assert any(f"Today is {day:%A, %Y-%m-%d}." in text for day in (before, datetime.now(zone)))
    assert "secret" not in text and "reader" not in text


@on_sqlite
def test_it_explains_units_and_keys_that_are_not_plain(database, table):
    specimen = table(Specimen.objects.all(), "code", "span", "blob", "parent")
    text = describe_tables(catalog(specimen=specimen), scope=Topic(slug="it's"), time_zone="Nowhere")
    assert "span float NULL, -- In seconds.\n  blob integer NULL, -- Its size in bytes." in text
    assert "parent_id text NULL REFERENCES specimen(code)" in text
    assert "primary key = 'it''s'" in text and "America/Chicago" in text


@on_sqlite
def test_of_200_tables_it_has_the_names_and_the_rest_is_asked_for(database, monkeypatch):
    many = {f"kind_{n}": wiring.DATA["parcel"] for n in range(196)}
    calls, parcels_for = [], wiring.parcels_for
    monkeypatch.setattr(wiring, "parcels_for", lambda user: calls.append(user) or parcels_for(user))
    text = describe_tables(catalog(**many), scope=Shipment(pk=2))
    assert "shipment_labels, parcel, kind_0," in text and "kind_195." in text and "DESCRIBE client" in text
    assert text.count("CREATE TABLE") == 1 and len(text) < 4000 and not calls

    described = dict(rows("describe Kind_7, shipment_labels;", **many))
    assert list(described) == ["kind_7", "shipment_labels"] and "grams integer" in described["kind_7"]
    assert rows("SELECT sum(grams) FROM kind_7", **many) == [[350]] and len(calls) == 2
    assert "such as: client" in refusal("DESCRIBE clients", **many)
