from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0010_accounts_and_cost"),
    ]

    operations = [
        migrations.CreateModel(
            name="Probe",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("target", models.CharField(choices=[("worker", "Worker"), ("upkeep", "Upkeep")], max_length=10)),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
    ]
