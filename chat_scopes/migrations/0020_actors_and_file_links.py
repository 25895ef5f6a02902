"""The next migration fills these in, and the one after it makes the actor and the task's owner required."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from chat_scopes.models import cascade_in_batches

USER = settings.AUTH_USER_MODEL
CASCADE = django.db.models.deletion.CASCADE


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0019_respell_scope_keys"),
        migrations.swappable_dependency(USER),
    ]

    operations = [
        migrations.AddField("conversation", "has_live_turn", models.BooleanField(default=False)),
        migrations.AddField("conversation", "may_have_waiting_calls", models.BooleanField(default=False)),
        migrations.AddField("conversation", "may_have_summary", models.BooleanField(default=False)),
        migrations.AddField(
            "message", "author", models.ForeignKey(USER, cascade_in_batches, null=True, related_name="+")
        ),
        migrations.AddField(
            "task",
            "owner",
            models.ForeignKey(USER, cascade_in_batches, null=True, related_name="+", verbose_name="owner"),
        ),
        migrations.AddField(
            "turn", "actor", models.ForeignKey(USER, cascade_in_batches, null=True, related_name="+", db_index=False)
        ),
        migrations.AddIndex("turn", models.Index(fields=["actor", "live_for"], name="chat_scopes_running")),
        migrations.CreateModel(
            name="MessageFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message", models.ForeignKey("chat_scopes.message", CASCADE, related_name="file_links")),
                ("file", models.ForeignKey("chat_scopes.storedfile", CASCADE, related_name="message_links")),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
    ]
