"""`service.query` as a host calls it, the system checks of `DATA`, and tables in several databases."""

import itertools
from copy import deepcopy

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.contrib.postgres.fields import IntegerRangeField
from django.db.models import Count, Value

from chat_scopes import Refused, service
from chat_scopes.checks import check_settings
from chat_scopes.data import wiring_checks
from tests.data.reading.conftest import ALIAS, refusal, rows
from tests.site.depot import wiring
from tests.site.depot.models import Client, Label
from tests.unit import conftest as unit

configure, project, stranger, user = unit.configure, unit.project, unit.stranger, unit.user

HERE = "tests.data.reading.test_wiring"
NAMES = "SELECT name FROM client"


def annotated(user):
    return Client.objects.annotate(sent=Count("shipments"), sizes=Value(None, IntegerRangeField()))


def annotated_after_a_query(user):
    return annotated(user).filter(reader__in=list(User.objects.values_list("username", flat=True)))


def test_the_service_asks_the_kinds_access_first(configure, user, stranger, project):
    configure(data=wiring.DATA, MAX_QUERY_ROWS=1)
    Client.objects.bulk_create(Client(name=name, reader=name) for name in ("alice", "alice", "bruno"))
    result = async_to_sync(service.aquery)(user, NAMES, kind="project", scope=project)
    assert (result.columns, result.rows, result.more) == (["name"], [["alice"]], True)
    assert service.query(user, NAMES, kind="project") == result

    for options in ({"kind": "project", "scope": project}, {"kind": "project"}, {"kind": "unknown"}):
        assert unit.refusal(service.query, stranger, NAMES, **options) == "access_denied"
    User.objects.update(is_active=False)
    assert unit.refusal(service.query, user, NAMES, kind="project", scope=project) == "access_denied"


def test_a_kind_without_data_has_no_table(user, project):
    with pytest.raises(Refused, match="no table"):
        service.query(user, NAMES, kind="project", scope=project)


@pytest.mark.django_db(databases="__all__")
def test_each_table_is_read_from_its_own_database(table):
    Client.objects.using("other").create(name="Archived")
    client = table(Client.objects.using("other").filter(shipments=None), "name")
    assert rows(NAMES, client=client) == [["Archived"]] and rows("SELECT * FROM label", client=client) == []
    assert "client and label are in different databases" in refusal("SELECT 1 FROM client, label", client=client)


@pytest.mark.django_db(databases="__all__")
def test_tables_can_be_joined_where_a_router_picks_a_replica_for_each(settings):
    class Replicas:
        aliases = itertools.cycle(["default", "other"])

        def db_for_read(self, model, **hints):
            return next(self.aliases)

    for alias in ("default", "other"):
        Label.objects.using(alias).create(name="red", reader="ann")
    settings.DATABASE_ROUTERS = [Replicas()]
    assert rows("SELECT name FROM label LEFT JOIN shipment_labels ON label_id = id") == [["red"]]


@pytest.mark.parametrize(
    ("name", "changes", "code", "words"),
    [
        ("client", {"FIELD": []}, "E001", "'FIELDS'"),
        ("client", {"CHANGE": {"ACCESS": "a.b", "FROM": "a.b"}}, "E001", "'FORM'"),
        ("client", {"DELETE": {"ACCESS": "a.b", "FORM": "a.b"}}, "E001", "ACCESS"),
        ("client", {"ACCESS": None}, "E002", "ADMIN"),
        ("client", {"FIELDS": None}, "E002", "FIELDS"),
        ("client", {"ADD": {}}, "E002", "no open default"),
        ("client", {"FIELDS": "__all__"}, "E003", "list"),
        ("client", {"MODEL": "depot.Clients"}, "E004", "'depot.Client'"),
        ("client", {"ACCESS": "nowhere.clients"}, "E005", "dotted path"),
        ("client", {"DELETE": {"ACCESS": f"{HERE}.NAMES"}}, "E007", "function"),
        ("client", {"ACCESS": f"{wiring.HERE}.labels_for"}, "E013", "QuerySet of depot.Label"),
        ("My client", wiring.DATA["client"], "E013", "small letters"),
        ("client", {"FIELDS": ["nmae"]}, "E014", "'name'"),
        ("client", {"FIELDS": ["get_absolute_url"]}, "E014", "Annotate"),
        ("client", {"FIELDS": ["shipments"]}, "E014", "far side"),
        ("parcel", {"FIELDS": ["shipment__note"]}, "E014", "'shipment__note'"),
        ("client", {"ACCESS": f"{HERE}.annotated", "FIELDS": ["sent", "sizes"]}, "E014", "'sizes', whose type"),
        ("label", wiring.DATA["client"], "E014", "Declare depot.Label"),
        ("shipment_labels", wiring.DATA["client"], "E014", "Rename"),
        ("staff", {"MODEL": "auth.User", "ACCESS": "builtins.id", "FIELDS": ["password"]}, "E014", "hashes"),
        ("client", {"ACCESS": f"{HERE}.annotated_after_a_query", "FIELDS": ["sent", "nmae"]}, "W006", "'name'"),
        ("client", {"CHANGE": {"ACCESS": f"{wiring.HERE}.clients_for", "FORM": "a.b"}}, "E015", "ModelForm"),
    ],
)
def test_each_wiring_mistake_has_a_check(db, configure, name, changes, code, words):
    data = deepcopy(wiring.DATA)
    data[name] = data.get(name, {}) | changes
    configure(data=data)
    (found,) = check_settings()
    assert found.id == f"chat_scopes.{code}" and words in f"{found.msg} {found.hint}"


def test_sound_tables_need_only_the_extra(configure, monkeypatch):
    configure(data=wiring.DATA)
    assert check_settings() == []
    monkeypatch.setattr(wiring_checks, "find_spec", lambda name: None)
    assert [(found.id, found.hint) for found in check_settings()] == [
        ("chat_scopes.E009", "Install chat_scopes with its [data] extra.")
    ]


@pytest.mark.parametrize("depot_connection", ["postgresql"], indirect=True)
def test_a_kinds_tables_must_share_a_dialect(database, configure, settings):
    class Split:
        def db_for_read(self, model, **hints):
            return ALIAS if model is Label else None

    settings.DATABASE_ROUTERS = [Split()]
    configure(data=wiring.DATA)
    (found,) = check_settings()
    assert found.id == "chat_scopes.E013" and "PostgreSQL and SQLite" in found.msg
