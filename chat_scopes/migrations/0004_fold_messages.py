"""Folds the text of existing messages for search.

Each batch is a transaction of its own, so the site can serve meanwhile, and a run that was cut off goes on from there.
"""

from django.apps.registry import Apps
from django.db import migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from chat_scopes.values.folding import fold

BATCH = 200


def fold_messages(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    alias = schema_editor.connection.alias
    messages = apps.get_model("chat_scopes", "Message").objects.using(alias)
    # A streaming answer has no text yet. The first release may end it, and would leave a folded text as it is.
    unfolded = messages.filter(folded_text=None).exclude(status="streaming").order_by("pk")
    last = 0
    while batch := list(unfolded.filter(pk__gt=last).values_list("pk", "text")[:BATCH]):
        with transaction.atomic(using=alias):
            for pk, text in batch:
                messages.filter(pk=pk).update(folded_text=fold(text))
        last = batch[-1][0]


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("chat_scopes", "0003_inbox"),
    ]

    operations = [
        migrations.RunPython(fold_messages, migrations.RunPython.noop, elidable=True),
    ]
