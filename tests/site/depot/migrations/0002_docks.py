import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("depot", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("slug", models.SlugField(blank=True, unique=True)),
                ("reader", models.CharField(max_length=150)),
                ("door_code", models.CharField(blank=True, max_length=20)),
                ("token", models.CharField(default="HIDDEN-TOKEN", editable=False, max_length=20)),
                ("plan", models.FileField(blank=True, upload_to="")),
                (
                    "spare",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="depot.dock",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Driver",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
            ],
        ),
        migrations.CreateModel(
            name="ColdDock",
            fields=[
                (
                    "dock_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="depot.dock",
                    ),
                ),
                ("degrees", models.FloatField(default=4)),
            ],
            bases=("depot.dock",),
        ),
        migrations.CreateModel(
            name="ShoutingDock",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("depot.dock",),
        ),
        migrations.CreateModel(
            name="Shift",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hours", models.IntegerField(default=8)),
                ("dock", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="depot.dock")),
                ("driver", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="depot.driver")),
            ],
        ),
        migrations.AddField(
            model_name="dock",
            name="crew",
            field=models.ManyToManyField(blank=True, through="depot.Shift", to="depot.driver"),
        ),
        migrations.AddConstraint(
            model_name="dock",
            constraint=models.UniqueConstraint(fields=("reader", "name"), name="one_name_for_each_reader"),
        ),
    ]
