"""Fills the depot, times questions in SQL and with the ORM, and prints each round's milliseconds as JSON."""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

import django

ZONE = "Europe/Berlin"
ENDLESS = "SELECT count(*) FROM shipment a, shipment b, shipment c"
# Nine rows in ten are Ann's, which is the hard case for a barrier.
FILL = """
    INSERT INTO depot_shipment (client_id, price, state, note, urgent, booked, locked, reader)
    SELECT 1, n %% 1000 / 7.0, 'open', md5(n::text), false, now() - n * INTERVAL '1 minute', false,
        CASE WHEN n %% 10 = 0 THEN 'bob' ELSE 'ann' END
    FROM generate_series(1, %s) n
"""


def milliseconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def main(size: int, rounds: int) -> None:
    django.setup()
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection
    from django.db.models import Sum
    from django.db.models.functions import TruncMonth

    from chat_scopes import Refused, service
    from tests.site.depot.models import Client
    from tests.site.depot.wiring import unlocked_shipments_for

    for app in ("auth", "depot"):
        call_command("migrate", app, verbosity=0, skip_checks=True)
    ann, bob = (User.objects.create(username=name) for name in ("ann", "bob"))
    Client.objects.create(id=1)
    with connection.cursor() as cursor:
        cursor.execute(FILL, [size])
        cursor.execute("VACUUM ANALYZE")

    def ask(sql: str, user: Any = ann) -> list[list[Any]]:
        return service.query(user, sql, kind="depot", time_zone=ZONE).rows

    def endless() -> None:
        try:
            ask(ENDLESS, bob)
        except Refused:
            connection.close()

    mine = unlocked_shipments_for(ann)
    months = mine.values_list(TruncMonth("booked", tzinfo=ZoneInfo(ZONE))).annotate(Sum("price"))
    lookup = "SELECT * FROM shipment WHERE id = 54321"
    questions = {
        "total": ("SELECT sum(price) FROM shipment", lambda: [mine.aggregate(Sum("price")).values()]),
        "months": (
            "SELECT date_trunc('month', booked), sum(price) FROM shipment GROUP BY 1",
            lambda: list(months.all()),
        ),
        "lookup": (
            lookup,
            lambda: list(mine.filter(id=54321).values_list("id", "client", "price", "state", "note", "booked")),
        ),
    }
    found: dict[str, list[float]] = {}
    for name, (sql, with_orm) in questions.items():
        if sorted(ask(sql)) != sorted(map(list, with_orm())):
            raise RuntimeError(f"SQL and the ORM disagree on the {name}.")
        for _ in range(rounds):
            pairs = [(milliseconds(lambda sql=sql: ask(sql)), milliseconds(with_orm)) for _ in range(5)]
            for side, times in zip(("sql", "orm"), zip(*pairs, strict=True), strict=True):
                found.setdefault(f"{name} {side}", []).append(median(times))
    with ThreadPoolExecutor(1) as pool:
        for _ in range(rounds):
            slow, beside = pool.submit(milliseconds, endless), []
            while not slow.done():
                beside.append(milliseconds(lambda: ask(lookup)))
            found.setdefault("stopped", []).append(slow.result())
            found.setdefault("beside", []).append(median(beside))
    print(json.dumps(found))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
