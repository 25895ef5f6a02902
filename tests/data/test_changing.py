"""Proposing, saving and undoing a batch of changes."""

import json
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from uuid import uuid4
from zipfile import ZipFile

import pytest
from django import forms
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import translation

from chat_scopes import Refused, service
from chat_scopes.conf import conf
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import batches, row_values
from chat_scopes.models import Job
from tests.data import changing
from tests.data.changing import HERE, UNLOCKED, Clerk, add, change, data, delete, fields, stored
from tests.site.depot import wiring
from tests.site.depot.models import Client, Parcel, Shipment

actor = ContextVar("actor", default=None)


@contextmanager
def acting(context):
    token = actor.set(context.user)
    yield
    actor.reset(token)


@asynccontextmanager
async def acting_async(context):
    with acting(context):
        yield


class CentsForm(forms.ModelForm):
    """Shows a price in cents."""

    class Meta:
        model = Shipment
        fields = ["price", "note", "reader"]

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.initial["price"] = self.instance.price * 100

    def clean_price(self):
        return round(self.cleaned_data["price"] / 100, 2)

    def clean_reader(self):
        if self.instance.urgent:
            raise ValidationError(f"HIDDEN: {self.instance.reader}")
        return self.cleaned_data["reader"]


@pytest.fixture
def clerk(db, settings):
    return Clerk(settings)


@pytest.fixture
def saves(monkeypatch):
    """Who was the actor at each `save()` of a shipment. Its note is stored in capitals, and "fail" fails."""
    seen = []

    def save(self, **options):
        seen.append(actor.get())
        if self.note == "fail":
            raise RuntimeError("HIDDEN-CAUSE")
        if self.note == "invalid":
            raise ValidationError({"note": "Say more."})
        self.note = self.note.upper()
        models.Model.save(self, **options)

    monkeypatch.setattr(Shipment, "save", save)
    return seen


def test_an_approval_shows_the_stored_values_in_the_sites_words_and_saves_nothing(clerk, saves):
    values = {"state": "sent", "price": 5.1, "urgent": False, "due": "2026-03-01", "booked": "2026-02-01T09:00"}
    call = clerk.propose(change(clerk.first, labels=[clerk.blue.pk], **values))
    assert fields(call) == {
        "Price": ("10.10", "5.10"),
        "State": ("Open", "On its way"),
        "Urgent": ("Yes", "No"),
        "Booked": ("Jan. 31, 2026, 5:30 p.m.", "Feb. 1, 2026, 9 a.m."),
        "Due": (None, "March 1, 2026"),
        "Labels": ("red", "blue"),
    }
    (shown,) = call["changes"]
    assert (shown["id"], shown["title"], shown["url"]) == (
        clerk.first.pk,
        str(clerk.first),
        clerk.first.get_absolute_url(),
    )
    assert (call["changeState"], call["undoable"], saves) == ("proposed", True, [])
    assert Job.objects.get(type="tool").batch["named_rows"] == {"depot.Label": [clerk.red.pk, clerk.blue.pk]}


def test_fields_that_are_not_named_keep_their_exact_values(clerk):
    Shipment.objects.filter(pk=clerk.first.pk).update(client=clerk.hidden_client)
    before = stored(clerk.first)
    clerk.save(change(clerk.first, state="sent"))
    assert stored(clerk.first) == before | {"state": "sent"}


def test_hidden_links_are_kept_and_an_undo_restores_every_value(clerk):
    before = stored(clerk.first)
    other = Client.objects.create(name="Bolt", reader=clerk.user.username)
    clerk.save(change(clerk.first, labels=[], booked="2026-02-01T09:00+09:00", client_id=str(other.pk), urgent=False))
    booked = datetime(2026, 2, 1, tzinfo=UTC)
    changed = {"labels": {clerk.hidden_label.pk}, "booked": booked, "client_id": other.pk, "urgent": False}
    assert stored(clerk.first) == before | changed
    assert clerk.undo() is None and stored(clerk.first) == before
    assert clerk.call["changeState"] == "undone" and "already" in clerk.undo()


def test_what_cannot_be_done_is_refused_with_its_reason(clerk):
    first, locked, hidden = clerk.first, clerk.shipment(locked=True), clerk.shipment(reader="-")
    cases = {
        "needs a price": change(first, state="sent", price=0),
        "state: Select a valid choice": change(first, state="gone"),
        "locked cannot be set. The fields that can are: client, price": change(first, locked=True),
        "reader cannot be set": change(first, reader="x"),
        "client: The user sees no such row": change(first, client=clerk.hidden_client.pk),
        "client: This field is required": change(first, client=None),
        "labels: The user sees no such row": change(first, labels=[clerk.hidden_label.pk]),
        "labels: Give the list": change(first, labels=clerk.red.pk),
        "labels: ": change(first, labels=[10**30]),
        "must be either True or False": change(first, urgent="no"),
        "note: Give a single value": change(first, note={"a": 1}),
        "due: ": change(first, due="soon"),
        "price: Ensure": change(first, price=1.234),
        "have these values already": change(first, state="open"),
        "Give the fields": change(first),
        "no such row that the user may change": change(locked, note="x"),
        "no such row that the user may delete": delete(hidden),
        "no such row that": change(first, note="x") | {"id": "abc"},
        "There is no such row": change(first, note="x") | {"id": 10**30},
        "Give the row's id": change(first, note="x") | {"id": None},
        "may not change rows of this table": change(clerk.client, name="x"),
        "no such table": add("auth_user", username="x"),
        "takes no id": add("shipment") | {"id": 5},
        "takes no values": delete(first) | {"values": {"note": "x"}},
        "0.action": change(first, note="x") | {"action": "update"},
        "0.note": change(first) | {"note": "x"},
    }
    for heard, wrong in cases.items():
        assert heard in clerk.refusal(wrong)
    assert "has the same id" in clerk.refusal(change(first, note="x"), delete(first))
    assert "from 1 to 100" in clerk.refusal(*[change(first, note="x")] * 101)
    both = clerk.refusal(change(first, state="gone"), change(clerk.second, note="fine"), change(locked, note="x"))
    assert "Change 1" in both and "Change 2" not in both and "Change 3" in both


def test_the_result_has_what_the_models_save_really_stored(clerk, saves):
    call = clerk.save(change(clerk.second, note="quiet"))
    report = {"table": "shipment", "action": "change", "id": clerk.second.pk, "values": {"note": "QUIET"}}
    assert clerk.told == {"saved": [report]} and fields(call) == {"Note": (None, "QUIET")} and len(saves) == 1


@pytest.mark.parametrize(("note", "heard"), [("fail", "own code failed"), ("invalid", "note: Say more.")])
def test_a_save_that_fails_takes_the_whole_batch_back(clerk, saves, note, heard):
    clerk.propose(change(clerk.first, note="fine"), change(clerk.second, note=note))
    assert clerk.approve()["changeState"] == "not_saved" and heard in clerk.told and "HIDDEN" not in clerk.told
    assert stored(clerk.first)["note"] == " padded " and not LogEntry.objects.exists()
    assert clerk.undo() == "These changes cannot be undone."


@pytest.mark.parametrize("meanwhile", [{"note": "theirs"}, {"urgent": True}, {"locked": True}, {"reader": "-"}])
def test_no_save_is_called_if_a_row_or_a_right_has_changed_since_the_approval_was_asked(clerk, saves, meanwhile):
    clerk.propose(change(clerk.first, note="one"), change(clerk.second, note="two", urgent=False))
    Shipment.objects.filter(pk=clerk.second.pk).update(**meanwhile)
    call = clerk.approve()
    assert (call["state"], call["changeState"], saves) == ("failed", "not_saved", [])
    assert clerk.told.startswith("Nothing was changed.")


def test_a_colleagues_change_of_another_field_is_kept_by_the_save_and_the_undo(clerk):
    clerk.propose(change(clerk.second, note="mine"))
    Shipment.objects.filter(pk=clerk.second.pk).update(urgent=True)
    assert clerk.approve()["changeState"] == "saved" and clerk.undo() is None
    assert (stored(clerk.second)["note"], stored(clerk.second)["urgent"]) == ("", True)


@pytest.mark.parametrize("meanwhile", [{"note": "theirs"}, {"locked": True}])
def test_an_undo_is_whole_and_is_checked_like_a_change(clerk, meanwhile):
    clerk.save(change(clerk.second, note="two"), change(clerk.first, state="sent"))
    Shipment.objects.filter(pk=clerk.second.pk).update(**meanwhile)
    assert "Nothing was undone" in clerk.undo() and stored(clerk.first)["state"] == "sent"


def test_only_what_was_approved_can_be_saved(clerk):
    clerk.propose(change(clerk.second, note="x"))
    for _ in ("waiting", "saved"):
        with pytest.raises(Refused, match="has not approved"):
            batches.apply(changing.contexts[-1], [change(clerk.second, note="x")])
        clerk.call["approved"] or clerk.approve()


def test_an_added_row_gets_its_defaults_and_its_undo_deletes_it(clerk):
    call = clerk.propose(add("shipment", client=clerk.client.pk, labels=[clerk.red.pk]))
    assert (call["changes"][0]["id"], call["changes"][0]["title"], call["undoable"]) == (None, "Shipment", True)
    assert fields(call).items() >= {"Client": (None, "Acme"), "State": (None, "Open"), "Labels": (None, "red")}.items()
    added = Shipment.objects.get(pk=clerk.approve()["changes"][0]["id"])
    assert added.reader == clerk.user.username and list(added.labels.all()) == [clerk.red]
    clerk.wire(data(parcel={"DELETE": {"ACCESS": f"{wiring.HERE}.parcels_for"}}))
    parcel = Parcel.objects.create(shipment=added)
    assert "Nothing was undone" in clerk.undo()
    parcel.delete()
    assert clerk.undo() is None and stored(added) is None


def test_an_added_row_must_be_in_its_access_afterwards(clerk):
    clerk.wire(data(shipment={"ADD": {"ACCESS": f"{HERE}.calm_shipments_for", "FORM": f"{HERE}.ShipmentForm"}}))
    clerk.propose(add("shipment", client=clerk.client.pk, urgent=True))
    assert clerk.approve()["changeState"] == "not_saved" and Shipment.objects.count() == 2


def test_the_default_form_has_the_fields_and_two_new_rows_cannot_share_a_unique_value(clerk):
    groups = {"ACCESS": f"{HERE}.groups_for"}
    clerk.wire(data(group={"MODEL": "auth.Group", "FIELDS": ["name"], "ADD": groups, **groups}))
    new = add("group", name=clerk.user.username)
    assert "the same name" in clerk.refusal(new, new) and "name: This field is required" in clerk.refusal(add("group"))
    assert clerk.propose(new)["undoable"] is False  # The table has no DELETE.
    assert clerk.approve()["undoable"] is False and Group.objects.count() == 1


def test_the_default_form_survives_a_model_that_blames_another_field(clerk, monkeypatch):
    def clean(self):
        raise ValidationError({"reader": "HIDDEN"})

    monkeypatch.setattr(Shipment, "clean", clean)
    clerk.wire(data(shipment={"CHANGE": {"ACCESS": UNLOCKED}}))
    assert "does not accept" in clerk.refusal(change(clerk.second, note="x"))


def test_a_form_that_converts_a_value_neither_spoils_it_nor_quotes_a_hidden_one(clerk):
    clerk.wire(data(shipment={"CHANGE": {"ACCESS": UNLOCKED, "FORM": f"{__name__}.CentsForm"}}))
    clerk.save(change(clerk.second, note="x"))
    assert stored(clerk.second)["price"] == Decimal("10.10")
    call = clerk.propose(change(clerk.second, price=500))
    assert fields(call) == {"Price": ("10.10", "5.00")} and not call["undoable"] and not clerk.approve()["undoable"]
    assert "reader: The site's form does not accept" in clerk.refusal(change(clerk.first, note="x"))


def test_the_approval_says_when_a_change_cannot_be_undone(clerk):
    clerk.wire(data(shipment={"CHANGE": {"ACCESS": f"{HERE}.calm_shipments_for", "FORM": f"{HERE}.ShipmentForm"}}))
    of_hidden_client = clerk.shipment(client=clerk.hidden_client)
    for one_way in (
        change(clerk.shipment(), state="lost"),
        change(clerk.shipment(), urgent=True),
        change(of_hidden_client, client=clerk.client.pk),
    ):
        assert clerk.propose(one_way)["undoable"] is False
        assert clerk.approve()["undoable"] is False and clerk.undo() == "These changes cannot be undone."
    assert fields(clerk.call) == {"Client": (f"#{clerk.hidden_client.pk}", "Acme")}


def test_a_deletion_lists_what_goes_with_it_and_needs_the_right_to_delete_that(clerk):
    parcels = Parcel.objects.bulk_create(Parcel(shipment=clerk.first) for _ in range(12))
    assert clerk.refusal(delete(clerk.first)).endswith("would also delete rows that the user may not delete.")
    clerk.wire(data(parcel={"DELETE": {"ACCESS": f"{wiring.HERE}.parcels_for"}}))
    call = clerk.propose(delete(clerk.first))
    assert call["changes"][0]["deletes"] == [{"label": "Parcels", "count": 12, "titles": list(map(str, parcels[:10]))}]
    assert not call["undoable"] and fields(call)["Labels"] == ("red", None)
    Parcel.objects.create(shipment=clerk.first)
    assert clerk.approve()["changeState"] == "not_saved"
    clerk.save(delete(clerk.first), delete(parcels[0]))
    assert stored(clerk.first) is None and not Parcel.objects.exists()


def test_a_deletion_is_refused_for_a_hidden_or_protected_row_and_for_the_chats_own_object(clerk, monkeypatch):
    projects = {"ACCESS": f"{HERE}.projects_for"}
    clients = {"DELETE": {"ACCESS": f"{wiring.HERE}.clients_for"}}
    clerk.wire(
        data(client=clients, project={"MODEL": "workshop.Project", "FIELDS": [], "DELETE": projects, **projects})
    )
    clerk.shipment(reader="-")
    assert "may not delete" in clerk.refusal(delete(clerk.client))
    assert "This conversation would be deleted" in clerk.refusal(delete(clerk.project))
    monkeypatch.setattr(Shipment._meta.get_field("client").remote_field, "on_delete", models.PROTECT)
    assert "Other rows depend on it" in clerk.refusal(delete(clerk.client))


@pytest.mark.django_db(databases=["default", "other"])
def test_a_row_is_changed_in_the_database_that_its_access_names(clerk):
    archived = {"ACCESS": f"{HERE}.archived_clients_for"}
    clerk.wire(data(client={"FIELDS": ["name", "reader"], "CHANGE": archived, "ADD": archived, **archived}))
    twin = Client.objects.using("other").create(pk=clerk.client.pk, name="Old", reader=clerk.user.username)
    call = clerk.save(change(twin, name="New"), add("client", name="Newer", reader=clerk.user.username))
    assert fields(call) == {"Name": ("Old", "New")} and stored(clerk.client)["name"] == "Acme"
    assert sorted(Client.objects.using("other").values_list("name", flat=True)) == ["New", "Newer"]
    assert "different databases" in clerk.refusal(change(twin, name="x"), change(clerk.first, note="x"))


def test_a_soft_deletion_runs_and_is_reported(clerk, monkeypatch):
    monkeypatch.setattr(Shipment, "delete", lambda self: Shipment.objects.filter(pk=self.pk).update(reader="-"))
    clerk.save(delete(clerk.second))
    assert stored(clerk.second)["reader"] == "-" and "only marks it" in clerk.told["saved"][0]["note"]


@pytest.mark.parametrize("wrapper", ["acting", "acting_async"])
def test_a_change_and_its_undo_run_in_the_wrapper_and_are_in_the_admins_history(clerk, saves, wrapper):
    clerk.wire(data(), TURN_WRAPPER=f"{__name__}.{wrapper}")
    clerk.save(change(clerk.second, state="sent"))
    clerk.undo()
    assert saves == [clerk.user] * 2 and actor.get() is None
    history = LogEntry.objects.filter(user=clerk.user, object_id=clerk.second.pk).order_by("pk")
    assert [entry.get_change_message() for entry in history] == [
        "Approved in the chat: State.",
        "Undone in the chat: State.",
    ]


def test_the_agent_is_told_of_an_undo_once_and_keeps_it_in_its_history(clerk):
    call = clerk.save(change(clerk.second, state="sent"))
    clerk.chat.ask("before")
    clerk.undo(call)
    for prompt in ("next", "later"):
        clerk.chat.ask(prompt)
    told, later = changing.contexts[-2:]
    note = told.history[-1].text
    assert told.prompt == "next" and "has undone" in note and note.endswith(f"shipment {clerk.second.pk} (state).]")
    assert later.history[: len(told.history)] == told.history and str(later.history).count("undone") == 1
    assert all("undone" not in message.text for message in clerk.chat.messages)


def test_the_undo_route_is_the_authors_alone(clerk, client, settings):
    call = clerk.save(change(clerk.second, state="sent"))
    base = f"/chat/api/conversations/{clerk.chat.conversation_id}/changes"
    client.force_login(Clerk(settings).user)
    assert client.post(f"{base}/{call['toolCallId']}/undo/").status_code == 404
    client.force_login(clerk.user)
    keys = ("nonsense", uuid4(), call["toolCallId"], call["toolCallId"])
    assert [client.post(f"{base}/{key}/undo/").status_code for key in keys] == [404, 404, 204, 409]
    clerk.project.members.clear()
    assert client.post(f"{base}/{call['toolCallId']}/undo/").status_code == 404


def test_a_batch_is_exported_and_erased_with_its_user(clerk):
    clerk.save(change(clerk.first, state="sent"))
    service.export_user(clerk.user, archive := BytesIO())
    jobs = json.loads(ZipFile(archive).read(f"conversations/{clerk.chat.conversation_id}.json"))["jobs"]
    (job,) = [job for job in jobs if job["batch"]]
    assert job["batch"]["undo_steps"][0]["change"]["values"] == {"state": "open"} and "HIDDEN" not in json.dumps(job)
    service.erase_user(clerk.user)
    assert not Job.objects.exists()


def test_a_batch_asks_the_access_rules_no_more_often_than_one_change_does(clerk, monkeypatch):
    asked, rule = [], wiring.unlocked_shipments_for
    monkeypatch.setattr(wiring, "unlocked_shipments_for", lambda user: asked.append(user) or rule(user))
    counts = []
    for size in (1, 5):
        rows = [clerk.shipment() for _ in range(size)]
        asked.clear()
        clerk.save(*(change(row, note="new") for row in rows))
        counts.append(len(asked))
    assert counts[0] == counts[1]


def test_the_model_is_told_what_it_may_set(clerk):
    text = batches.describe_changes(Catalog(clerk.user, conf().SCOPES["project"].DATA))
    assert text.splitlines()[1:] == [
        "- shipment: change (client, price, state, note, urgent, booked, due, labels); "
        "add (client [required], price, state, note, urgent, booked, due, labels); delete"
    ]


def test_a_duration_is_shown_in_the_sites_words():
    with translation.override("de"):
        assert row_values.in_words(None, models.DurationField(), -timedelta(days=2, hours=1)) == "-2 Tage, 1:00:00"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (models.DurationField(), timedelta(days=400, microseconds=5)),
        (models.UUIDField(), uuid4()),
        (models.TimeField(), time(9, 30, 1, 5)),
        (models.DateField(), date(2026, 1, 31)),
        (models.DateTimeField(), datetime(2026, 11, 1, 7, 30, tzinfo=UTC)),  # An hour that the site's zone has twice.
        (models.DecimalField(max_digits=30, decimal_places=10), Decimal("12345678901234567890.1234567891")),
        (models.FloatField(), 1e-20),
        (models.BigIntegerField(), 2**62 + 1),
        (models.JSONField(), {"a": ["1", None]}),
        (models.BinaryField(), b"\x00\xff"),
    ],
)
def test_a_value_comes_back_from_json_as_it_was(field, value):
    field.set_attributes_from_name("value")
    assert row_values.from_json(field, json.loads(json.dumps(row_values.to_json(field, value)))) == value
