from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0033_keep_each_query"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="cards_edition",
            field=models.CharField(blank=True, default="", max_length=8),
        ),
    ]
