"""Fills a new database for the admin: `python -m benchmarks.apps.seed_usage ROWS DAYS`.

The usage rows are spread evenly over the last DAYS days, with a turn for every second one and ten turns to a
conversation. A tenth of everything belongs to account "0", which is all that user 2 may see. User 1 sees all accounts.
"""

import sys
from collections.abc import Iterable
from datetime import timedelta
from itertools import islice
from random import Random
from typing import Any

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.apps.seed import add_users

USERS, ACCOUNTS, TURNS_EACH = 1000, 200, 10
MODELS = ("gpt-5.2", "gpt-5-mini", "claude-sonnet-4-6", "claude-haiku-4-5", "gemini-3.8-flash", "home-made")
REASONS = ("overloaded", "overloaded", "rate_limited", "too_long", "error")


def insert(sample: Any, names: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> None:
    """Copy `sample`, with the named columns replaced. Building a million model instances would take minutes."""
    fields = [field for field in sample._meta.concrete_fields if field.column not in ("id", *names)]
    same = tuple(field.get_db_prep_save(getattr(sample, field.attname), connection) for field in fields)
    columns = [connection.ops.quote_name(name) for name in (*names, *(field.column for field in fields))]
    into = f"{sample._meta.db_table} ({', '.join(columns)})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row + same)
        else:
            statement, rest = f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(columns))})", iter(rows)
            while batch := [row + same for row in islice(rest, 10_000)]:
                cursor.executemany(statement, batch)


def fill(requests: int, days: int) -> None:
    from chat_scopes.models import Conversation, Turn, Usage

    random, now, turns = Random(0), timezone.now(), requests // 2
    accounts = [str(random.randrange(ACCOUNTS) if random.random() > 0.1 else 0) for _ in range(turns // TURNS_EACH + 1)]

    ago = range(days * 24 * 60, 0, -1)
    minutes = [connection.ops.adapt_datetimefield_value(now - timedelta(minutes=number)) for number in ago]

    def time_of(turn: int) -> Any:
        return minutes[turn * len(minutes) // turns]

    def turn_row(turn: int) -> tuple[Any, ...]:
        failure = ("turn_failed", random.choice(REASONS)) if random.random() < 0.02 else ("", "")
        wait = round(random.lognormvariate(6.7, 0.5))
        return turn + 1, f"{turn:032x}", turn // TURNS_EACH + 1, time_of(turn), wait, *failure

    def usage_row(number: int) -> tuple[Any, ...]:
        conversation, model, tokens = number // 2 // TURNS_EACH, random.choice(MODELS), random.randrange(20_000)
        cost = None if model == "home-made" else tokens / 1e6
        whose = conversation % USERS + 1, accounts[conversation]
        return f"{number:032x}", *whose, time_of(number // 2), model, tokens, tokens // 2, cost

    insert(
        Conversation(kind="generator", scope_key="1"),
        ("id", "uuid", "owner_id", "account"),
        ((index + 1, f"{index:032x}", index % USERS + 1, account) for index, account in enumerate(accounts)),
    )
    insert(
        Turn(actor_id=1, status="completed", trigger="message", opened_version=1, lease_until=now),
        ("id", "uuid", "conversation_id", "ended_at", "first_text_ms", "error_code", "error_reason"),
        map(turn_row, range(turns)),
    )
    insert(
        Usage(kind="generator", scope_key="1", type="model", output_tokens=300),
        ("job_uuid", "user_id", "account", "created_at", "model", "input_tokens", "cache_read_tokens", "cost"),
        map(usage_row, range(requests)),
    )


if __name__ == "__main__":
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA cache_size = -200000")  # in KB, so that the indexes grow in memory
    with transaction.atomic():
        add_users(USERS)
        get_user_model().objects.filter(pk__lte=2).update(is_staff=True, is_superuser=True)
        fill(*map(int, sys.argv[1:]))
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # as autovacuum would have done while the rows came in
    connection.close()
