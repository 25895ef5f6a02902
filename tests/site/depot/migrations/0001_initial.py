import django.db.models.deletion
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
    ]
