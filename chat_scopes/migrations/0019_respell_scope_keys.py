"""On MySQL and MariaDB, gives each scope key the spelling that its object has now.

Until the previous migration, the conversations about "acme" still found their object after its key had become "Acme".
"""

import logging

from django.apps.registry import Apps
from django.db import DatabaseError, migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from chat_scopes.policy.scopes import model_kinds
from chat_scopes.store.scope_rows import existing


def respell(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor != "mysql":
        return
    alias = schema_editor.connection.alias
    tables = [
        apps.get_model("chat_scopes", name).objects.using(alias) for name in ("Conversation", "StoredFile", "Usage")
    ]
    for kind in model_kinds():
        keys = list(tables[0].filter(kind=kind.name).values_list("scope_key", flat=True).distinct())
        try:
            found = existing(kind.model, keys)
        except DatabaseError as error:  # The host's own migrations may come later. Upkeep respells keys too.
            logging.getLogger("chat_scopes").warning("the keys of the kind %s were not checked: %s", kind.name, error)
            continue
        for key, spelling in found.items():
            for rows in tables if spelling != key else ():
                rows.filter(kind=kind.name, scope_key=key).update(scope_key=spelling)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("chat_scopes", "0018_exact_keys_and_new_columns"),
    ]

    operations = [
        migrations.RunPython(respell, migrations.RunPython.noop, elidable=True),
    ]
