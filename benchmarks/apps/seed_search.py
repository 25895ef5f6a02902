"""Fills a new database for searching: `python -m benchmarks.apps.seed_search OWN OTHERS`.

User 1 has OWN messages, and the other users share OTHERS. Their conversations lie mixed in the tables.
"""

import sys
from random import Random

import django
from django.core.management import call_command
from django.db import connection, transaction

from benchmarks.apps.seed import add_conversations, add_users

USERS = 20
LENGTH = 10  # messages in a conversation

if __name__ == "__main__":
    own, others = (int(messages) // LENGTH for messages in sys.argv[1:])
    owners = [1] * own + [2 + number % (USERS - 1) for number in range(others)]
    Random(0).shuffle(owners)
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)
    with transaction.atomic():
        add_users(USERS)
        add_conversations(owners, dict.fromkeys(range(1, len(owners) + 1), LENGTH))
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # as autovacuum would have done while the rows came in
    connection.close()
