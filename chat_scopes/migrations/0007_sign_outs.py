from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0006_how_answers_end"),
    ]

    operations = [
        migrations.CreateModel(
            name="SignOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_key", models.CharField(max_length=255)),
                ("recent_until", models.DateTimeField()),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
    ]
