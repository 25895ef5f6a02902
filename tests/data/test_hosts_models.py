"""Changes to models and through forms that use more of Django than the depot's shipments do."""

import pytest
from django import forms
from django.core.exceptions import PermissionDenied
from django.db import OperationalError, connection, models, transaction
from django.urls import reverse
from django.utils import translation

from tests.data import changing
from tests.data.changing import Clerk, add, change, data, delete, fields, stored
from tests.site.depot import wiring
from tests.site.depot.models import Client, ColdDock, Dock, Driver, Parcel, Shift, Shipment, ShoutingDock

FIELDS = ["name", "slug", "reader", "plan", "spare", "crew"]


def docks_for(user):
    return Dock.objects.filter(reader=user.username)


def cold_docks_for(user):
    return ColdDock.objects.filter(reader=user.username)


def drivers_for(user):
    return Driver.objects.all()


def shipments_of_acme_for(user):
    return Shipment.objects.filter(client__name="Acme")


def red_shipments_for(user):
    return Shipment.objects.filter(labels__name="red")


def other_shipments_for(user):
    return (
        Shipment.objects.exclude(client__name="Bolt")
        .exclude(due__year=2020)
        .exclude(pk__in=Shipment.objects.filter(state="lost"))
    )


def archived_shipments_for(user):
    return Shipment.objects.using("other").filter(reader=user.username)


DockForm = forms.modelform_factory(
    Dock, fields=["name", "crew", "door_code"], widgets={"door_code": forms.PasswordInput}
)
FilledInForm = forms.modelform_factory(Dock, DockForm, widgets={"door_code": forms.PasswordInput(render_value=True)})
LocalForm = forms.modelform_factory(Shipment, fields=["price", "due", "urgent"], localized_fields="__all__")


def open_table(model, access, names):
    rule = {"ACCESS": f"{__name__}.{access}"}
    return {"MODEL": f"depot.{model}", "FIELDS": names, "CHANGE": rule, "ADD": rule, "DELETE": rule, **rule}


def docks(form=None, names=FIELDS):
    dock = open_table("Dock", "docks_for", names)
    return {
        "dock": dock | {"CHANGE": dock["CHANGE"] | {"FORM": form and f"{__name__}.{form}"}},
        "colddock": open_table("ColdDock", "cold_docks_for", ["name", "reader", "degrees"]),
        "shoutingdock": open_table("ShoutingDock", "docks_for", ["name"]),
        "driver": open_table("Driver", "drivers_for", ["name"]),
    }


@pytest.fixture
def clerk(db, settings):
    clerk = Clerk(settings)
    clerk.dock = Dock.objects.create(name="North", reader=clerk.user.username, door_code="1234", plan="north.pdf")
    clerk.wire(docks())
    return clerk


def test_a_proxy_saves_in_its_own_way_and_a_file_is_kept(clerk):
    assert "plan cannot be set" in clerk.refusal(change(clerk.dock, plan="other.pdf"))
    clerk.save(change(ShoutingDock.objects.get(), name="south"))
    assert (stored(clerk.dock)["name"], stored(clerk.dock)["plan"]) == ("SOUTH", "north.pdf")


def test_a_child_model_is_added_changed_and_deleted_with_its_parents_part(clerk):
    clerk.save(add("colddock", name="Ice", reader=clerk.user.username))
    cold = ColdDock.objects.get()
    clerk.save(change(cold, name="Frost", degrees=-18))
    assert clerk.undo() is None and (stored(cold)["name"], stored(cold)["degrees"]) == ("Ice", 4)
    assert clerk.save(delete(cold))["changes"][0]["deletes"] == [] and list(Dock.objects.all()) == [clerk.dock]


def test_new_rows_may_leave_empty_a_unique_value_that_save_fills_in(clerk):
    call = clerk.save(*(add("dock", name=name, reader=clerk.user.username) for name in ("East", "West")))
    assert [each["url"] for each in call["changes"]] == ["/docks/east/", "/docks/west/"]


def test_a_row_links_to_the_page_that_it_has_at_that_moment(clerk, monkeypatch):
    assert clerk.propose(change(clerk.dock, slug="new"))["changes"][0]["url"] == "/docks/north/"
    assert clerk.approve()["changes"][0]["url"] == "/docks/new/"
    monkeypatch.setattr(Dock, "get_absolute_url", lambda self: reverse("nowhere"))
    assert clerk.save(change(clerk.dock, slug="newer"))["changes"][0]["url"] is None


def test_the_model_hears_of_a_constraint_that_the_form_could_not_check(clerk):
    clerk.wire(docks(names=["name"]))
    Dock.objects.create(name="South", reader=clerk.user.username)
    clerk.propose(change(clerk.dock, name="South"))
    assert clerk.approve()["changeState"] == "not_saved" and "may be taken already" in clerk.told


def test_links_that_hold_data_are_set_only_by_the_hosts_form_and_their_removal_is_final(clerk):
    ann, bo = (Driver.objects.create(name=name) for name in ("Ann", "Bo"))
    Shift.objects.create(dock=clerk.dock, driver=ann, hours=3)
    assert "crew cannot be set" in clerk.refusal(change(clerk.dock, crew=[]))
    clerk.wire(docks("DockForm"))
    clerk.save(change(clerk.dock, crew=[ann.pk, bo.pk]))
    assert clerk.undo() is None and Shift.objects.get().hours == 3
    assert not clerk.propose(change(clerk.dock, crew=[]))["undoable"] and not clerk.approve()["undoable"]


@pytest.mark.parametrize("form", ["DockForm", "FilledInForm"])
def test_a_field_with_a_password_widget_keeps_its_value(clerk, form):
    clerk.wire(docks(form))
    clerk.save(change(clerk.dock, name="South"))
    assert stored(clerk.dock)["door_code"] == "1234"


def test_an_addition_is_not_undone_once_other_rows_refer_to_it(clerk):
    clerk.save(add("dock", name="East", reader=clerk.user.username))
    Dock.objects.filter(pk=clerk.dock.pk).update(spare=Dock.objects.get(name="East"))
    assert "Nothing was undone" in clerk.undo()
    labels = {"ACCESS": f"{wiring.HERE}.labels_for"}
    clerk.wire(data(label={"FIELDS": ["name", "reader"], "ADD": labels, "DELETE": labels}))
    clerk.second.labels.add(clerk.save(add("label", name="new", reader=clerk.user.username))["changes"][0]["id"])
    assert "Nothing was undone" in clerk.undo()


def test_a_row_cannot_be_moved_in_the_call_whose_preview_would_list_it_as_deleted(clerk):
    parcels = {"ACCESS": f"{wiring.HERE}.parcels_for"}
    clerk.wire(data(parcel={"CHANGE": parcels, "DELETE": parcels}))
    moving = change(Parcel.objects.create(shipment=clerk.first), shipment=clerk.second.pk)
    assert "Change it in an earlier call" in clerk.refusal(moving, delete(clerk.first))


@pytest.mark.parametrize(("error", "heard"), [(PermissionDenied, "does not permit"), (TypeError, "own code failed")])
def test_a_fault_in_the_hosts_validation_fails_the_call_and_not_the_turn(clerk, monkeypatch, error, heard):
    def clean(self):
        raise error("HIDDEN")

    monkeypatch.setattr(Dock, "clean", clean)
    assert heard in clerk.refusal(change(clerk.dock, name="South"))


def test_no_undo_is_promised_for_a_change_of_what_an_access_rule_reads_indirectly(clerk):
    bolt = Client.objects.create(name="Bolt", reader=clerk.user.username)
    for rule, leaving in [
        ("red_shipments_for", {"labels": []}),
        ("shipments_of_acme_for", {"client": bolt.pk}),
        ("other_shipments_for", {"client": bolt.pk}),
        ("other_shipments_for", {"due": "2020-01-01"}),
        ("other_shipments_for", {"state": "lost"}),
    ]:
        shipment = clerk.shipment()
        shipment.labels.add(clerk.red)
        clerk.wire(data(shipment={"CHANGE": {"ACCESS": f"{__name__}.{rule}"}}))
        assert clerk.propose(change(shipment, booked="2026-01-01 10:00"))["undoable"]
        assert not clerk.propose(change(shipment, **leaving))["undoable"] and not clerk.approve()["undoable"]


def test_a_localised_form_takes_json_values_and_shows_them_in_the_turns_language(clerk, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    clerk.wire(data(shipment={"CHANGE": {"ACCESS": changing.UNLOCKED, "FORM": f"{__name__}.LocalForm"}}))
    with translation.override("de"):
        call = clerk.propose(change(clerk.second, price="1200.5", due="2026-03-01", urgent=True))
    assert fields(call) == {"Price": ("10,10", "1.200,50"), "Urgent": ("Nein", "Ja"), "Due": (None, "1. März 2026")}
    assert clerk.approve()["changeState"] == "saved" and stored(clerk.second)["price"] == 1200.5


@pytest.mark.django_db(databases=["default", "other"], transaction=True)
def test_what_is_committed_in_another_database_is_never_reported_as_not_saved(settings, monkeypatch):
    def save_then(callback):
        def save(self, **options):
            models.Model.save(self, **options)
            transaction.on_commit(callback, "other")

        monkeypatch.setattr(Shipment, "save", save)

    def fail_once():
        del connection.commit
        raise OperationalError

    clerk, shipments = Clerk(settings), {"ACCESS": f"{__name__}.archived_shipments_for"}
    clients = {"ACCESS": f"{changing.HERE}.archived_clients_for"}
    clerk.wire(data(client=clients, shipment={"FIELDS": ["client", "note"], "CHANGE": shipments, **shipments}))
    old, new = (Client.objects.using("other").create(name=name, reader=clerk.user.username) for name in ("Old", "New"))
    archived = Shipment.objects.using("other").create(client=old, reader=clerk.user.username)

    save_then(lambda: 1 / 0)
    assert fields(clerk.save(change(archived, client=new.pk))) == {"Client": ("Old", "New")}
    assert clerk.undo() is None and Shipment.objects.using("other").get().client == old

    save_then(lambda: setattr(connection, "commit", fail_once))
    clerk.propose(change(archived, note="late"))
    call = clerk.approve()
    assert call["changeState"] == "saving" and "not known" in clerk.told and "not known" in call["html"]
    assert Shipment.objects.using("other").get().note == "late"
