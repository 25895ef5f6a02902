"""The depot's access rules, and the `DATA` that names them."""

from django.db.models import Q

from tests.site.depot.models import Client, Label, Parcel, Shipment

HERE = "tests.site.depot.wiring"


def clients_for(user):
    return Client.objects.filter(reader=user.username)


def labels_for(user):
    return Label.objects.filter(reader=user.username)


def shipments_for(user):
    # The join repeats a shipment once for each of its labels.
    return Shipment.objects.filter(Q(reader=user.username) | Q(labels__name=f"for {user.username}")).order_by("-booked")


def unlocked_shipments_for(user):
    return Shipment.objects.filter(reader=user.username, locked=False)


def parcels_for(user):
    return Parcel.objects.filter(shipment__reader=user.username)


DATA = {
    "client": {"MODEL": "depot.Client", "ACCESS": f"{HERE}.clients_for", "FIELDS": ["name", "city"]},
    "label": {"MODEL": "depot.Label", "ACCESS": f"{HERE}.labels_for", "FIELDS": ["name"]},
    "shipment": {
        "MODEL": "depot.Shipment",
        "ACCESS": f"{HERE}.shipments_for",
        "FIELDS": ["client", "price", "state", "note", "urgent", "booked", "due", "labels"],
        "DESCRIPTION": "A price includes VAT.",
    },
    "parcel": {"MODEL": "depot.Parcel", "ACCESS": f"{HERE}.parcels_for", "FIELDS": ["shipment", "grams"]},
}
