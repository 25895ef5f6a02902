from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


def user(**options: Any) -> Any:
    return models.ForeignKey(
        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL, **options
    )


def key() -> Any:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


def part_of(table: str, related_name: str) -> Any:
    return models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name=related_name, to=table)


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0025_gaps_in_files"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField("conversation", "team_version", models.BigIntegerField(default=0)),
        migrations.AddField("conversation", "member_count", models.IntegerField(default=0)),
        migrations.AddField("conversation", "may_have_notes", models.BooleanField(default=False)),
        migrations.AddField("message", "is_note", models.BooleanField(default=False)),
        migrations.AddField("message", "may_have_ratings", models.BooleanField(default=False)),
        migrations.AddField("turn", "account", chat_scopes.models.KeyField(blank=True, default="", max_length=200)),
        migrations.AddField("summary", "actor", user(null=True)),
        migrations.AlterField("summary", "message", part_of("chat_scopes.message", "+")),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", key()),
                ("role", models.CharField(max_length=10)),
                ("unread", models.BooleanField(default=False)),
                ("joined_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("conversation", part_of("chat_scopes.conversation", "members")),
                ("user", user()),
            ],
            options={
                "base_manager_name": "objects",
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("conversation", "user"), name="chat_scopes_joined")],
            },
        ),
        migrations.CreateModel(
            name="AnswerRating",
            fields=[
                ("id", key()),
                ("rating", models.CharField(max_length=10)),
                ("comment", models.CharField(blank=True, max_length=2000)),
                ("rated_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("conversation", part_of("chat_scopes.conversation", "ratings")),
                ("message", part_of("chat_scopes.message", "ratings")),
                ("user", user()),
            ],
            options={
                "base_manager_name": "objects",
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("message", "user"), name="chat_scopes_rating")],
            },
        ),
    ]
