from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0023_changes_to_data"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ChatHistory",
            fields=[],
            options={
                "verbose_name": "chat history",
                "verbose_name_plural": "chat histories",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("chat_scopes.allowance",),
        ),
        migrations.AlterField(
            model_name="allowance",
            name="user",
            field=models.OneToOneField(
                on_delete=chat_scopes.models.cascade_in_batches,
                primary_key=True,
                related_name="+",
                serialize=False,
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="signout",
            name="user",
            field=models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
    ]
