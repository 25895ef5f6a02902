from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0015_day_totals"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="conversation",
            name="owner",
            field=models.ForeignKey(
                on_delete=chat_scopes.models.cascade_in_batches,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="owner",
            ),
        ),
        migrations.AlterField(
            model_name="storedfile",
            name="owner",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=chat_scopes.models.cascade_in_batches,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
