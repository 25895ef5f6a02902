import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workshop", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("hours", models.DecimalField(decimal_places=1, default=1, max_digits=6)),
                ("done", models.BooleanField(default=True)),
                ("safe", models.BooleanField(blank=True, null=True)),
                (
                    "size",
                    models.CharField(
                        choices=[("s", "Small"), ("m", "Medium"), ("l", "Large")], default="s", max_length=1
                    ),
                ),
                ("due", models.DateTimeField(blank=True, null=True)),
                ("options", models.JSONField(blank=True, default=dict)),
                ("sketch", models.FileField(blank=True, upload_to="")),
                (
                    "notebook",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="workshop.notebook"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="workshop.project"
                    ),
                ),
            ],
        ),
    ]
