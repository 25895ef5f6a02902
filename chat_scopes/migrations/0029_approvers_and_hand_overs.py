import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0028_drop_old_ratings"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="HandOver",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.CharField(blank=True, max_length=2000)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="chat_scopes_waiting",
        ),
        migrations.AddField(
            model_name="conversation",
            name="agent_paused",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="job",
            name="approvers",
            field=chat_scopes.models.JSONText(null=True),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state", "conversation"], name="chat_scopes_by_state"),
        ),
        migrations.AddField(
            model_name="handover",
            name="conversation",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="hand_over", to="chat_scopes.conversation"
            ),
        ),
        migrations.AddField(
            model_name="handover",
            name="requested_by",
            field=models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="handover",
            name="taken_by",
            field=models.ForeignKey(
                null=True,
                on_delete=chat_scopes.models.cascade_in_batches,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
