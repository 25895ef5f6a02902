import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0021_convert_old_rows"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveField(model_name="turn", name="live_owner"),
        migrations.AlterField(
            model_name="turn",
            name="actor",
            field=models.ForeignKey(
                db_index=False,
                on_delete=chat_scopes.models.cascade_in_batches,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="task",
            name="owner",
            field=models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="owner",
            ),
        ),
        migrations.AlterField(
            model_name="turn", name="error_message", field=chat_scopes.models.ErrorTextField(blank=True)
        ),
        migrations.AlterField(
            model_name="task",
            name="pause_reason",
            field=chat_scopes.models.ErrorTextField(blank=True, verbose_name="pause reason"),
        ),
        # A sign-out matters for seconds, so none is kept.
        migrations.DeleteModel(name="SignOut"),
        migrations.CreateModel(
            name="SignOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("recent_until", models.DateTimeField()),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.AlterField(
            model_name="conversation",
            name="unread",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="job",
            name="denial_reason",
            field=models.CharField(blank=True, default="", max_length=2000),
        ),
        migrations.AlterField(
            model_name="job",
            name="is_question",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="job",
            name="shortened",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="message",
            name="folded_text",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="message",
            name="rating",
            field=models.CharField(blank=True, default="", max_length=10),
        ),
        migrations.AlterField(
            model_name="message",
            name="rating_comment",
            field=models.CharField(blank=True, default="", max_length=2000),
        ),
        migrations.AlterField(
            model_name="message",
            name="time_zone",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.AlterField(
            model_name="storedfile",
            name="conversation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="files",
                to="chat_scopes.conversation",
            ),
        ),
        migrations.AlterField(
            model_name="storedfile",
            name="owner",
            field=models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AlterField(
            model_name="summary",
            name="still_needed",
            field=chat_scopes.models.JSONText(default=list),
        ),
        migrations.AlterField(
            model_name="task",
            name="held_by",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="turn",
            name="activity",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="turn",
            name="cut_short",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="turn",
            name="error_reason",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AlterField(
            model_name="usage",
            name="cache_read_tokens",
            field=models.BigIntegerField(default=0, verbose_name="cache read tokens"),
        ),
        migrations.AlterField(
            model_name="usage",
            name="cache_write_tokens",
            field=models.BigIntegerField(default=0, verbose_name="cache write tokens"),
        ),
    ]
