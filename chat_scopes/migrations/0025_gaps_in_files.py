from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0024_chat_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="storedfile",
            name="gap",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AddField(
            model_name="storedfile",
            name="guessed_encoding",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
    ]
