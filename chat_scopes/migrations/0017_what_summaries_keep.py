from django.db import migrations

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0016_delete_owners_in_batches"),
    ]

    operations = [
        migrations.AddField(
            model_name="summary",
            name="still_needed",
            field=chat_scopes.models.JSONText(null=True),
        ),
    ]
