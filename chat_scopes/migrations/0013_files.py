import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0012_feedback"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Discard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(db_index=True, max_length=255)),
                ("due_at", models.BigIntegerField()),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("unsent_since", models.DateTimeField(db_index=True, null=True)),
                ("kind", models.CharField(max_length=50)),
                ("scope_key", models.CharField(max_length=255)),
                ("from_agent", models.BooleanField(default=False)),
                ("name", models.CharField(max_length=255)),
                ("media_type", models.CharField(max_length=100)),
                ("size", models.BigIntegerField()),
                ("counted_size", models.BigIntegerField(default=0)),
                ("forms", chat_scopes.models.JSONText(default=dict)),
                ("width", models.IntegerField(null=True)),
                ("height", models.IntegerField(null=True)),
                ("image_type", models.CharField(blank=True, max_length=20)),
                ("pages", models.IntegerField(null=True)),
                ("refused_by", models.CharField(blank=True, max_length=200)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "scope_key"], name="chat_scopes_uploads")],
            },
        ),
    ]
