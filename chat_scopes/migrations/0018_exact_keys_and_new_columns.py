from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0017_what_summaries_keep"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FileFolder",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField()),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="conversation",
            name="first_kind",
            field=chat_scopes.models.KeyField(blank=True, default="", max_length=50),
        ),
        migrations.AddField(
            model_name="conversation",
            name="learnt_window",
            field=chat_scopes.models.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="orphaned_at",
            field=models.DateTimeField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="discard",
            name="owner_key",
            field=chat_scopes.models.KeyField(blank=True, default="", max_length=255),
        ),
        migrations.AddField(
            model_name="message",
            name="run_key",
            field=models.CharField(max_length=64, null=True, unique=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="left_out",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="account",
            field=chat_scopes.models.KeyField(blank=True, default="", max_length=200, verbose_name="account"),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="kind",
            field=chat_scopes.models.KeyField(max_length=50, verbose_name="kind"),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="scope_key",
            field=chat_scopes.models.KeyField(max_length=255, verbose_name="scope key"),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="thread_key",
            field=models.CharField(max_length=64, null=True),
        ),
        migrations.AlterField(
            model_name="daytotal",
            name="account",
            field=chat_scopes.models.KeyField(blank=True, max_length=200),
        ),
        migrations.AlterField(
            model_name="discard",
            name="name",
            field=chat_scopes.models.KeyField(db_index=True, max_length=255),
        ),
        migrations.AlterField(
            model_name="signout",
            name="user_key",
            field=chat_scopes.models.KeyField(max_length=255),
        ),
        migrations.AlterField(
            model_name="storedfile",
            name="kind",
            field=chat_scopes.models.KeyField(max_length=50),
        ),
        migrations.AlterField(
            model_name="storedfile",
            name="scope_key",
            field=chat_scopes.models.KeyField(max_length=255),
        ),
        migrations.AlterField(
            model_name="usage",
            name="account",
            field=chat_scopes.models.KeyField(blank=True, default="", max_length=200, verbose_name="account"),
        ),
        migrations.AlterField(
            model_name="usage",
            name="kind",
            field=chat_scopes.models.KeyField(max_length=50, verbose_name="kind"),
        ),
        migrations.AlterField(
            model_name="usage",
            name="model",
            field=chat_scopes.models.KeyField(blank=True, max_length=200, verbose_name="model"),
        ),
        migrations.AlterField(
            model_name="usage",
            name="scope_key",
            field=chat_scopes.models.KeyField(max_length=255, verbose_name="scope key"),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(fields=("thread_key", "kind"), name="chat_scopes_thread"),
        ),
    ]
