from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0002_base_managers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="unread",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="message",
            name="folded_text",
            field=models.TextField(null=True),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["owner", "updated_at", "id"], name="chat_scopes_inbox"),
        ),
    ]
