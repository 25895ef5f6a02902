import uuid

import django.db.models.deletion
import django.db.models.expressions
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Client",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("city", models.CharField(blank=True, help_text="Where the goods go.", max_length=100)),
                ("secret", models.CharField(default="HIDDEN-SECRET", max_length=100)),
                ("reader", models.CharField(max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("reader", models.CharField(max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="Shipment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("price", models.DecimalField(decimal_places=2, default=0, max_digits=10)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("sent", "On its way"), ("lost", "Lost")],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=200)),
                ("urgent", models.BooleanField(default=False)),
                ("booked", models.DateTimeField(default=django.utils.timezone.now)),
                ("due", models.DateField(blank=True, null=True)),
                ("locked", models.BooleanField(default=False)),
                ("reader", models.CharField(max_length=150)),
                (
                    "client",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="shipments", to="depot.client"
                    ),
                ),
                ("labels", models.ManyToManyField(blank=True, to="depot.label")),
            ],
        ),
        migrations.CreateModel(
            name="Parcel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("grams", models.PositiveIntegerField(default=1)),
                (
                    "shipment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parcels", to="depot.shipment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Specimen",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("code", models.SlugField(unique=True)),
                ("big", models.BigIntegerField(null=True)),
                ("ratio", models.FloatField(null=True)),
                ("amount", models.DecimalField(decimal_places=3, max_digits=8, null=True)),
                (
                    "doubled",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.expressions.CombinedExpression(
                            models.F("big"), "*", models.Value(2)
                        ),
                        output_field=models.BigIntegerField(),
                    ),
                ),
                ("flag", models.BooleanField(null=True)),
                ("text", models.TextField(db_column="select", null=True)),
                ("day", models.DateField(null=True)),
                ("moment", models.DateTimeField(null=True)),
                ("hour", models.TimeField(null=True)),
                ("span", models.DurationField(null=True)),
                ("document", models.JSONField(null=True)),
                ("blob", models.BinaryField(null=True)),
                ("file", models.FileField(null=True, upload_to="")),
                ("address", models.GenericIPAddressField(null=True)),
                ("kin", models.ManyToManyField(to="depot.specimen")),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="depot.specimen",
                        to_field="code",
                    ),
                ),
            ],
        ),
    ]
