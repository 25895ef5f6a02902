"""Copies a release's rows from the SQLite database "release" into an empty default database.

That one is first given exactly the migrations that the release had, so it is what the release would have left.
"""

import django
from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor

if __name__ == "__main__":
    django.setup()
    applied = list(MigrationExecutor(connections["release"]).loader.applied_migrations)
    newest = dict(sorted(applied))
    tables = MigrationExecutor(connection).migrate(list(newest.items())).apps.get_models(include_auto_created=True)
    with connection.constraint_checks_disabled(), transaction.atomic():
        for table in tables:
            table._base_manager.bulk_create(list(table._base_manager.using("release")))
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), tables):
                cursor.execute(statement)
