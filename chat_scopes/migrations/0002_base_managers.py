from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0001_initial"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="allowance",
            options={"base_manager_name": "objects"},
        ),
        migrations.AlterModelOptions(
            name="summary",
            options={"base_manager_name": "objects"},
        ),
        migrations.AlterModelOptions(
            name="turn",
            options={"base_manager_name": "objects"},
        ),
    ]
