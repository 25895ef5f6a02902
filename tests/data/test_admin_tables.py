"""`"ADMIN": True`: an agent sees and does no more than its user's admin pages allow."""

from datetime import UTC, datetime

import pytest
from django import forms
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.decorators import permission_required
from django.contrib.auth.models import Permission, User
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.urls import path

from chat_scopes import Refused, service
from chat_scopes.admin import ChatAdminMixin
from chat_scopes.conf import conf
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing.batches import describe_changes
from tests.data.changing import HERE, UNLOCKED, Clerk, ShipmentForm, add, change, delete, fields, stored
from tests.site.depot.models import Client, Dock, Parcel, Shipment

SHIPMENT = {"MODEL": "depot.Shipment", "ADMIN": True}
USER = {"MODEL": "auth.User", "ADMIN": True}


class ShipmentAdmin(admin.ModelAdmin):
    fields = ["client", "price", "state", "note", "booked", "labels"]
    readonly_fields = ["price"]
    list_display = ["__str__", "urgent"]
    deleted = []

    def get_queryset(self, request):
        assert request.user.is_staff
        return super().get_queryset(request).filter(reader=request.user.username)

    def has_change_permission(self, request, obj=None):
        return super().has_change_permission(request, obj) and not (obj and obj.locked)

    def save_model(self, request, obj, form, change):
        obj.reader = request.user.username
        self.message_user(request, "Saved.")
        super().save_model(request, obj, form, change)

    def delete_model(self, request, obj):
        self.deleted.append(obj.pk)
        super().delete_model(request, obj)


class FormOfARequest(ShipmentForm):
    def __init__(self, request, *args, **kwargs):
        super().__init__(*args, user=request.user, **kwargs)


@pytest.fixture
def register(monkeypatch):
    def register(model, admin_class=admin.ModelAdmin, **attributes):
        made = type(admin_class.__name__, (admin_class,), attributes)(model, admin.site)
        monkeypatch.setitem(admin.site._registry, model, made)

    return register


@pytest.fixture
def clerk(db, settings, register):
    register(Shipment, ShipmentAdmin)
    clerk = Clerk(settings)
    User.objects.filter(pk=clerk.user.pk).update(is_staff=True)
    clerk.wire({"shipment": SHIPMENT})
    return clerk


def grant(clerk, *codenames):
    clerk.user.user_permissions.set(Permission.objects.filter(codename__in=codenames))


def table(clerk, name="shipment"):
    return Catalog(User.objects.get(pk=clerk.user.pk), conf().SCOPES["project"].DATA).get(name)


def test_a_table_has_the_rows_and_fields_of_the_users_pages(clerk):
    clerk.shipment(reader="-")
    assert table(clerk) is None
    grant(clerk, "view_shipment")
    assert set(table(clerk).rows) == {clerk.first, clerk.second}
    assert table(clerk).fields == ("client", "price", "state", "note", "urgent", "booked")
    assert "may not change" in clerk.refusal(change(clerk.first, note="x"))
    assert "may not add" in clerk.refusal(add("shipment")) and "may not delete" in clerk.refusal(delete(clerk.first))
    User.objects.filter(pk=clerk.user.pk).update(is_staff=False)
    assert table(clerk) is None


def test_a_query_reads_what_the_pages_show(clerk):
    def rows(sql):
        return [list(row) for row in service.query(clerk.user, sql, kind="project", scope=clerk.project).rows]

    clerk.shipment(reader="-")
    grant(clerk, "view_shipment")
    assert rows("SELECT count(*), max(note) FROM shipment") == [[2, " padded "]]
    with pytest.raises(Refused):
        rows("SELECT locked FROM shipment")
    grant(clerk)
    with pytest.raises(Refused):
        rows("SELECT count(*) FROM shipment")


def test_access_and_fields_only_narrow_the_pages(clerk, register):
    def get_fields(self, request, obj=None):
        return ["note", "price"] if request.user.is_superuser else ["note", "state"]

    register(Shipment, ShipmentAdmin, get_fields=get_fields)
    grant(clerk, "view_shipment")
    with pytest.raises(ImproperlyConfigured, match="Add FIELDS"):
        table(clerk)
    clerk.wire({"shipment": SHIPMENT | {"ACCESS": f"{HERE}.calm_shipments_for", "FIELDS": ["note", "price", "reader"]}})
    assert list(table(clerk).rows) == [clerk.second] and table(clerk).fields == ("note",)


def test_no_password_is_a_column(clerk, register):
    form = forms.modelform_factory(Client, fields="__all__", widgets={"secret": forms.PasswordInput})
    register(Client, form=form)
    grant(clerk, "view_user", "view_client")
    users = USER | {"FIELDS": ["username", "password"]}
    clerk.wire({"user": users, "client": {"MODEL": "depot.Client", "ADMIN": True}})
    assert table(clerk, "user").fields == ("username",) and table(clerk, "client").fields == ("name", "city", "reader")


def test_a_change_goes_through_the_admins_form_and_methods(clerk):
    grant(clerk, "change_shipment")
    before = stored(clerk.first)
    for name in ("price", "urgent", "locked"):
        assert f"{name} cannot be set" in clerk.refusal(change(clerk.first, **{name: 1}))
    assert "no such row" in clerk.refusal(change(clerk.shipment(locked=True), note="x"))
    call = clerk.save(change(clerk.first, booked="2026-03-01T12:00Z", state="sent"))
    assert stored(clerk.first) == before | {"booked": datetime(2026, 3, 1, 12, tzinfo=UTC), "state": "sent"}
    assert fields(call)["State"] == ("Open", "On its way")
    assert clerk.undo() is None and stored(clerk.first) == before and LogEntry.objects.count() == 2


def test_a_permission_that_is_revoked_while_the_approval_waits_holds(clerk):
    grant(clerk, "change_shipment")
    clerk.propose(change(clerk.second, note="x"))
    grant(clerk, "view_shipment")
    assert clerk.approve()["changeState"] == "not_saved" and stored(clerk.second)["note"] == ""


def test_adding_and_deleting_follow_the_admin(clerk, register):
    grant(clerk, "view_shipment", "add_shipment", "delete_shipment")
    added = Shipment.objects.get(pk=clerk.save(add("shipment", client=clerk.client.pk))["changes"][0]["id"])
    assert added.reader == clerk.user.username
    parcel = Parcel.objects.create(shipment=added)
    assert clerk.propose(delete(added))["changes"][0]["deletes"][0]["titles"] == [str(parcel)]
    register(Parcel)
    assert "may not delete" in clerk.refusal(delete(added))
    grant(clerk, "view_shipment", "add_shipment", "delete_shipment", "add_parcel", "delete_parcel")
    clerk.save(delete(added))
    assert ShipmentAdmin.deleted[-1] == added.pk and LogEntry.objects.order_by("pk").last().is_deletion()
    register(
        Shipment, ShipmentAdmin, inlines=[type("Parcels", (admin.TabularInline,), {"model": Parcel, "min_num": 1})]
    )
    assert "may not add" in clerk.refusal(add("shipment", client=clerk.client.pk))


def test_a_rule_that_looks_at_the_request_sees_the_one_that_would_save(clerk, register, settings):
    def has_change_permission(self, request, obj=None):  # A common way to make an admin read-only.
        return request.method == "GET"

    def formfield_for_foreignkey(self, field, request, **kwargs):
        key = request.resolver_match.kwargs.get("object_id")
        return field.formfield(queryset=Client.objects.filter(name="Acme" if key else "Bolt"))

    grant(clerk, "change_shipment", "add_shipment")
    register(Shipment, ShipmentAdmin, has_change_permission=has_change_permission)
    assert "no such row that the user may change" in clerk.refusal(change(clerk.first, note="x"))

    bolt, acme = Client.objects.create(name="Bolt"), Client.objects.create(name="Acme")
    initial = {"get_changeform_initial_data": lambda self, request: {"client": bolt.pk}}
    register(Shipment, ShipmentAdmin, formfield_for_foreignkey=formfield_for_foreignkey, **initial)
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("admin/", admin.site.urls)]})
    for key in (bolt.pk, 10**6):  # A row that the form does not offer is as good as missing.
        assert f"The user sees no such row: {key}" in clerk.refusal(change(clerk.first, client=key))
    call = clerk.save(change(clerk.first, client=acme.pk), add("shipment", note="new"))
    assert fields(call, 1)["Client"] == (None, "Bolt")


def test_the_model_is_told_the_fields_of_a_row_that_may_be_changed(clerk):
    grant(clerk, "change_shipment")
    Shipment.objects.filter(pk=clerk.first.pk).update(locked=True)
    catalog = Catalog(User.objects.get(pk=clerk.user.pk), conf().SCOPES["project"].DATA)
    assert "change (client, state, note, booked)" in describe_changes(catalog)


def test_a_field_that_a_form_masks_or_that_only_some_pages_show_is_no_column(clerk, register):
    class Masking(forms.ModelForm):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.fields["door_code"].widget = forms.PasswordInput()

    def get_readonly_fields(self, request, obj=None):
        return ["slug", "token"] if obj and obj.reader == request.user.username else []

    register(Dock, form=Masking, get_readonly_fields=get_readonly_fields)
    Dock.objects.create(name="Mine", reader=clerk.user.username), Dock.objects.create(name="Theirs")
    grant(clerk, "view_dock")
    clerk.wire({"dock": {"MODEL": "depot.Dock", "ADMIN": True}})
    assert table(clerk, "dock").fields == ("name", "slug", "reader", "plan", "spare")


def test_rules_that_a_query_cannot_follow_and_wrong_forms_fail_the_system_checks(clerk, register):
    def found(entry):
        clerk.wire({"shipment": entry})
        return [each.id.removeprefix("chat_scopes.") for each in run_checks(tags=["chat_scopes"])]

    assert found(SHIPMENT) == [] and found({"MODEL": "depot.Parcel", "ADMIN": True}) == ["E016"]
    register(Shipment, type("Copilot", (ChatAdminMixin, admin.ModelAdmin), {}))
    assert found(SHIPMENT) == []
    register(Shipment, has_view_permission=lambda self, request, obj=None: not (obj and obj.locked))
    assert found(SHIPMENT) == ["E017"] and found(SHIPMENT | {"ACCESS": UNLOCKED}) == []
    register(Shipment, get_exclude=lambda self, request, obj=None: ["note"] if obj and obj.locked else [])
    assert found(SHIPMENT) == ["E017"] and found(SHIPMENT | {"FIELDS": ["state"]}) == []
    plain = {"MODEL": "depot.Shipment", "ACCESS": UNLOCKED, "FIELDS": ["note"]}
    for entry, form in [
        (plain, f"{HERE}.Missing"),
        (plain, f"{HERE}.agent"),
        (plain, f"{__name__}.FormOfARequest"),
        (plain, "django.contrib.auth.forms.UserChangeForm"),
        (SHIPMENT | {"FIELDS": ["state"]}, f"{HERE}.ShipmentForm"),
    ]:
        assert found(entry | {"CHANGE": {"ACCESS": UNLOCKED, "FORM": form}}) == ["E015"]


def demanded(clerk, entry):
    """The keys that the system checks ask for."""
    clerk.wire({"shipment": entry})
    return [each.hint.split()[1].strip(":,") for each in run_checks(tags=["chat_scopes"]) if each.id.endswith("E017")]


def test_a_rule_in_a_view_must_be_restated(clerk, register, monkeypatch):
    grant(clerk, "change_shipment")
    for method, keys in {
        "changelist_view": ["ACCESS", "FIELDS"],
        "get_changelist": ["ACCESS", "FIELDS"],
        "changeform_view": ["ACCESS", "FIELDS", "CHANGE", "ADD"],
        "add_view": ["ADD"],
        "delete_view": ["DELETE"],
        "change_view": ["ACCESS", "FIELDS", "CHANGE"],
    }.items():
        base = type("Guarded", (admin.ModelAdmin,), {method: lambda *args: None})
        register(Shipment, type("Copilot", (ChatAdminMixin, base), {}))
        assert demanded(clerk, SHIPMENT) == keys
        with pytest.raises(ImproperlyConfigured, match=method):
            table(clerk)
    restated = {"ACCESS": UNLOCKED, "FIELDS": ["note"], "CHANGE": {"ACCESS": f"{HERE}.calm_shipments_for"}}
    assert demanded(clerk, SHIPMENT | restated) == []
    assert "no such row" in clerk.refusal(change(clerk.first, note="x"))
    clerk.save(change(clerk.second, note="x"))

    site = type("Guarded", (admin.AdminSite,), {"admin_view": lambda self, view: view})
    monkeypatch.setitem(admin.site._registry, Shipment, admin.ModelAdmin(Shipment, site()))
    assert demanded(clerk, SHIPMENT) == ["ACCESS"]


def test_urls_may_add_pages_but_not_guard_the_admins_own(clerk, register):
    for route, keys in [("report/", []), ("<path:object_id>/delete/", ["DELETE"])]:

        def get_urls(self, route=route):
            view = self.admin_site.admin_view(permission_required("depot.audit")(self.delete_view))
            return [path(route, view), *admin.ModelAdmin.get_urls(self)]

        register(Shipment, get_urls=get_urls)
        assert demanded(clerk, SHIPMENT) == keys


def test_djangos_own_user_admin_needs_no_more_settings_and_keeps_its_rule_for_adding(clerk):
    assert demanded(clerk, USER) == []
    grant(clerk, "view_user", "add_user")
    assert "email" in table(clerk).fields and "password" not in table(clerk).fields
    assert "may not add" in clerk.refusal(add("shipment", username="eve"))
    grant(clerk, "change_user", "add_user")
    assert "may not add" not in clerk.refusal(add("shipment", username="eve"))  # Its form wants a password.
