from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0014_threads"),
    ]

    operations = [
        migrations.AlterField(
            model_name="message",
            name="rated_at",
            field=models.DateTimeField(db_index=True, null=True),
        ),
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("all_accounts", models.BooleanField(default=False)),
                ("account", chat_scopes.models.AccountField(blank=True, max_length=200)),
                ("figures", models.TextField()),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(fields=("all_accounts", "account", "day"), name="chat_scopes_day")
                ],
            },
        ),
    ]
