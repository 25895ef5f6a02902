"""The depot's tables in a database of their own, on each of the three servers, behind a router."""

from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from django.db import connections, transaction
from django.db.utils import ConnectionHandler

from chat_scopes import Refused
from chat_scopes.conf import TableSettings
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading.query import run_query
from tests.site.depot import wiring
from tests.site.depot.models import Client, Label, Parcel, Shipment, Specimen

ALIAS = "depot"
ANN = SimpleNamespace(username="ann")


class Router:
    def db_for_read(self, model, **hints):
        return ALIAS if model._meta.app_label == "depot" else None

    db_for_write = db_for_read


@pytest.fixture(scope="session", params=["sqlite", "postgresql", "mariadb"])
def depot_connection(request, tmp_path_factory, django_db_blocker):
    if request.param == "sqlite":
        entry = {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path_factory.mktemp("depot") / "depot.sqlite3"}
        entry["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA synchronous=OFF"}
    else:
        entry = request.getfixturevalue(request.param).create() | {"OPTIONS": {}}
    connections[ALIAS] = connection = ConnectionHandler({"default": {}, ALIAS: entry})[ALIAS]
    with django_db_blocker.unblock(), connection.schema_editor() as editor:
        for model in (Client, Label, Shipment, Parcel, Specimen):
            editor.create_model(model)
    yield connection
    connection.close()
    del connections[ALIAS]


@pytest.fixture
def database(depot_connection, settings, django_db_blocker):
    """Ann sees two clients, two labels, four shipments and three parcels. The rest is hidden from her."""
    settings.DATABASE_ROUTERS = [Router()]
    with django_db_blocker.unblock():
        with transaction.atomic(ALIAS):
            stock()
        yield depot_connection
        with transaction.atomic(ALIAS):
            Specimen.objects.update(parent=None)
            for model in (Specimen, Parcel, Shipment, Client, Label):
                model.objects.all().delete()


def stock():
    Client.objects.bulk_create(
        [
            Client(id=1, name="Ada", city="Oslo", reader="ann"),
            Client(id=2, name="Bo", city="Lima", reader="ann"),
            Client(id=3, name="HIDDEN-NAME", city="HIDDEN-CITY", reader="bob"),
        ]
    )
    Label.objects.bulk_create(
        Label(id=id, name=name, reader=reader)
        for id, name, reader in [(1, "red", "ann"), (2, "big", "ann"), (3, "HIDDEN-LABEL", "bob")]
    )
    january, july = datetime(2026, 1, 31, 23, 30, tzinfo=UTC), datetime(2026, 7, 1, 4, 30, tzinfo=UTC)
    Shipment.objects.bulk_create(
        [
            Shipment(id=1, client_id=1, price="10.10", note="100% it's", booked=january, urgent=True, reader="ann"),
            Shipment(id=2, client_id=1, price="10.00", state="sent", booked=july, due=date(2026, 7, 9), reader="ann"),
            Shipment(id=3, client_id=2, price="0.20", note="a\\b", booked=july, reader="ann"),
            Shipment(id=4, client_id=3, price="5.00", state="lost", booked=july, reader="ann"),
            Shipment(id=5, client_id=1, price="999.00", note="HIDDEN-NOTE", booked=july, reader="bob"),
        ]
    )
    links = Shipment.labels.through
    links.objects.bulk_create(links(shipment_id=one, label_id=other) for one, other in [(1, 1), (1, 2), (1, 3), (5, 1)])
    Parcel.objects.bulk_create(
        Parcel(id=id, shipment_id=shipment, grams=grams)
        for id, shipment, grams in [(1, 1, 100), (2, 1, 200), (3, 2, 50), (4, 5, 7777)]
    )


@pytest.fixture
def table(monkeypatch):
    """Make an entry of `DATA` whose `ACCESS` gives this queryset."""

    def table(allowed, *fields):
        name = f"rule_{id(allowed)}"
        monkeypatch.setattr(wiring, name, lambda user: allowed, raising=False)
        return {"MODEL": allowed.model._meta.label, "ACCESS": f"{wiring.HERE}.{name}", "FIELDS": list(fields)}

    return table


def catalog(**tables):
    return Catalog(ANN, {name: TableSettings(**entry) for name, entry in (wiring.DATA | tables).items()})


def ask(sql, zone="UTC", max_rows=None, **tables):
    return run_query(catalog(**tables), sql, time_zone=zone, max_rows=max_rows)


def rows(sql, **options):
    return ask(sql, **options).rows


def refusal(sql, **options):
    with pytest.raises(Refused) as caught:
        ask(sql, **options)
    return caught.value.message
