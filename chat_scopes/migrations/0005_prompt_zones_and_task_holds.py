from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0004_fold_messages"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="time_zone",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="task",
            name="held_by",
            field=models.CharField(blank=True, db_default="", default="", max_length=20),
        ),
        migrations.AddField(
            model_name="task",
            name="held_until",
            field=models.BigIntegerField(null=True),
        ),
    ]
