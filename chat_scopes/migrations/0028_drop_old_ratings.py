from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [("chat_scopes", "0027_name_whose_ratings")]

    operations = [
        migrations.RemoveField("message", "rating"),
        migrations.RemoveField("message", "rating_comment"),
        migrations.RemoveField("message", "rated_at"),
        migrations.AlterField(
            "summary",
            "actor",
            models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
    ]
