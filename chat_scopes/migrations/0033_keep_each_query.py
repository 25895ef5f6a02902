from django.db import migrations

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0032_steering_and_models"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="query",
            field=chat_scopes.models.JSONText(null=True),
        ),
    ]
