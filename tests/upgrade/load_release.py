"""Copies a release's rows from the SQLite database "release" into an empty default database.

That one is first given exactly the migrations that the release had, so it is what the release would have left.
"""

import django
from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader


def migrate_to(*targets):
    """Return the models as they are then. On an empty database, `migrate` cannot stop within a squashed migration."""
    executor = MigrationExecutor(connection)
    executor.loader = MigrationLoader(connection, replace_migrations=False)
    return executor.migrate(targets).apps


if __name__ == "__main__":
    django.setup()
    applied = list(MigrationExecutor(connections["release"]).loader.applied_migrations)
    newest = dict(sorted(applied))
    tables = migrate_to(*newest.items()).get_models(include_auto_created=True)
    with connection.constraint_checks_disabled(), transaction.atomic():
        for table in tables:
            table._base_manager.bulk_create(list(table._base_manager.using("release")))
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), tables):
                cursor.execute(statement)
