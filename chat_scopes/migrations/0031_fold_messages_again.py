"""Makes stored messages findable by their files, tool calls and sources, and by plain dashes and quotes.

Each batch is a transaction of its own. A run that was cut off writes only the rows that it has not yet written.
It folds with the installed code, on purpose: these columns are an index, which must match what that code searches for.
"""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import QuerySet

from chat_scopes.values.searchable import folded_fields

BATCH = 50  # A row can be megabytes.
COLUMNS = ("folded_text", "folded_lookups")  # Later code may fold more, which this table does not have yet.


def fold_again(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    messages: QuerySet[Any] = QuerySet(apps.get_model("chat_scopes", "Message"), using=schema_editor.connection.alias)
    rows = messages.order_by("pk").values("pk", "role", "parts", *COLUMNS)
    last = 0
    while batch := list(rows.filter(pk__gt=last)[:BATCH]):
        with transaction.atomic(using=messages.db):
            for row in batch:
                folded = folded_fields(row["role"], row["parts"])
                if stale := {column: folded[column] for column in COLUMNS if row[column] != folded[column]}:
                    messages.filter(pk=row["pk"]).update(**stale)
        last = batch[-1]["pk"]


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("chat_scopes", "0030_lookups_and_admin_lists")]
    operations = [migrations.RunPython(fold_again, migrations.RunPython.noop, elidable=True)]
