from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat_scopes", "0029_approvers_and_hand_overs"),
    ]

    operations = [
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name": "Overview",
                "verbose_name_plural": "Overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("chat_scopes.usage",),
        ),
        migrations.AlterModelOptions(
            name="answerrating",
            options={
                "base_manager_name": "objects",
                "default_permissions": (),
                "verbose_name": "rated answer",
                "verbose_name_plural": "rated answers",
            },
        ),
        migrations.AlterModelOptions(
            name="turn",
            options={"base_manager_name": "objects", "verbose_name": "turn", "verbose_name_plural": "turns"},
        ),
        migrations.AddField(
            model_name="message",
            name="folded_lookups",
            field=models.TextField(blank=True, default=""),
        ),
    ]
