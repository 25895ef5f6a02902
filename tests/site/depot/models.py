"""Tables for the tests of `DATA`. A row's `reader` is the name of the user who sees it."""

from django.db import models
from django.utils import timezone


class Client(models.Model):
    name = models.CharField(max_length=100)
    city = models.CharField(max_length=100, blank=True, help_text="Where the goods go.")
    secret = models.CharField(max_length=100, default="HIDDEN-SECRET")
    reader = models.CharField(max_length=150)

    def __str__(self):
        return self.name

    def get_absolute_url(self):
        return f"/host/client/{self.pk}/"


class Label(models.Model):
    name = models.CharField(max_length=100)
    reader = models.CharField(max_length=150)

    def __str__(self):
        return self.name


class Shipment(models.Model):
    STATES = {"open": "Open", "sent": "On its way", "lost": "Lost"}

    client = models.ForeignKey(Client, models.CASCADE, related_name="shipments")
    price = models.DecimalField(max_digits=10, decimal_places=2, default=0)
    state = models.CharField(max_length=10, choices=STATES, default="open")
    note = models.CharField(max_length=200, blank=True)
    urgent = models.BooleanField(default=False)
    booked = models.DateTimeField(default=timezone.now)
    due = models.DateField(null=True, blank=True)
    labels = models.ManyToManyField(Label, blank=True)
    locked = models.BooleanField(default=False)
    reader = models.CharField(max_length=150)

    def __str__(self):
        return f"Shipment {self.pk}"

    def get_absolute_url(self):
        return f"/host/shipment/{self.pk}/"


class Parcel(models.Model):
    shipment = models.ForeignKey(Shipment, models.CASCADE, related_name="parcels")
    grams = models.PositiveIntegerField(default=1)

    def __str__(self):
        return f"Parcel {self.pk}"
