from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0031_fold_messages_again"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="chosen_model",
            field=models.CharField(blank=True, default="", max_length=100),
        ),
        migrations.AddField(
            model_name="member",
            name="chosen_model",
            field=models.CharField(blank=True, default="", max_length=100),
        ),
        migrations.AddField(
            model_name="turn",
            name="model",
            field=models.CharField(blank=True, default="", max_length=100),
        ),
        migrations.AddField(
            model_name="turn",
            name="steered",
            field=models.BooleanField(default=False),
        ),
    ]
