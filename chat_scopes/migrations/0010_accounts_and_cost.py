from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0009_prompt_context"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="account",
            field=chat_scopes.models.AccountField(
                blank=True, db_default="", default="", max_length=200, verbose_name="account"
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="first_text_ms",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="usage",
            name="account",
            field=chat_scopes.models.AccountField(
                blank=True, db_default="", default="", max_length=200, verbose_name="account"
            ),
        ),
        migrations.AddField(
            model_name="usage",
            name="cache_read_tokens",
            field=models.BigIntegerField(db_default=0, default=0, verbose_name="cache read tokens"),
        ),
        migrations.AddField(
            model_name="usage",
            name="cache_write_tokens",
            field=models.BigIntegerField(db_default=0, default=0, verbose_name="cache write tokens"),
        ),
        migrations.AddField(
            model_name="usage",
            name="cost",
            field=models.DecimalField(decimal_places=10, max_digits=18, null=True, verbose_name="cost"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["account", "id"], name="chat_scopes_of_account"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                fields=["ended_at", "error_code", "error_reason", "first_text_ms", "conversation"],
                name="chat_scopes_endings",
            ),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["account", "created_at", "cost"], name="chat_scopes_billed"),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(fields=["created_at"], name="chat_scopes_by_day"),
        ),
    ]
