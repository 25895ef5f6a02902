"""Tables for the tests of `DATA`. A row's `reader` is the name of the user who sees it."""

import uuid

from django.db import models
from django.utils import timezone
from django.utils.text import slugify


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


class Specimen(models.Model):
    """A field of each type."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    code = models.SlugField(unique=True)
    big = models.BigIntegerField(null=True)
    ratio = models.FloatField(null=True)
    amount = models.DecimalField(max_digits=8, decimal_places=3, null=True)
    doubled = models.GeneratedField(
        expression=models.F("big") * 2, output_field=models.BigIntegerField(), db_persist=True
    )
    flag = models.BooleanField(null=True)
    text = models.TextField(null=True, db_column="select")
    day = models.DateField(null=True)
    moment = models.DateTimeField(null=True)
    hour = models.TimeField(null=True)
    span = models.DurationField(null=True)
    document = models.JSONField(null=True)
    blob = models.BinaryField(null=True)
    file = models.FileField(null=True)
    address = models.GenericIPAddressField(null=True)
    parent = models.ForeignKey("self", models.DO_NOTHING, to_field="code", null=True, related_name="+")
    kin = models.ManyToManyField("self", symmetrical=False)


class Dock(models.Model):
    """With its relatives, it has the features of hosts' models that make a change harder."""

    name = models.CharField(max_length=100)
    slug = models.SlugField(unique=True, blank=True)
    reader = models.CharField(max_length=150)
    door_code = models.CharField(max_length=20, blank=True)
    token = models.CharField(max_length=20, default="HIDDEN-TOKEN", editable=False)
    plan = models.FileField(blank=True)
    spare = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    crew = models.ManyToManyField("Driver", through="Shift", blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reader", "name"], name="one_name_for_each_reader")]

    def __str__(self):
        return self.name

    def save(self, **options):
        self.slug = self.slug or slugify(self.name)
        super().save(**options)

    def get_absolute_url(self):
        return f"/docks/{self.slug}/"


class ColdDock(Dock):
    degrees = models.FloatField(default=4)


class ShoutingDock(Dock):
    class Meta:
        proxy = True

    def save(self, **options):
        self.name = self.name.upper()
        super().save(**options)


class Driver(models.Model):
    name = models.CharField(max_length=100)

    def __str__(self):
        return self.name


class Shift(models.Model):
    dock = models.ForeignKey(Dock, models.CASCADE)
    driver = models.ForeignKey(Driver, models.CASCADE)
    hours = models.IntegerField(default=8)
