from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0005_prompt_zones_and_task_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="denial_reason",
            field=models.CharField(blank=True, db_default="", default="", max_length=2000),
        ),
        migrations.AddField(
            model_name="job",
            name="shortened",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="turn",
            name="activity",
            field=models.CharField(blank=True, db_default="", default="", max_length=20),
        ),
        migrations.AddField(
            model_name="turn",
            name="cut_short",
            field=models.CharField(blank=True, db_default="", default="", max_length=20),
        ),
        migrations.AddField(
            model_name="turn",
            name="error_reason",
            field=models.CharField(blank=True, db_default="", default="", max_length=20),
        ),
        migrations.AddField(
            model_name="turn",
            name="retry_at",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="summarised_through",
            field=models.IntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="turn",
            name="trigger",
            field=models.CharField(
                choices=[
                    ("message", "Message"),
                    ("retry", "Retry"),
                    ("approval", "Approval"),
                    ("continuation", "Continuation"),
                    ("resume", "Resume"),
                ],
                max_length=20,
            ),
        ),
    ]
