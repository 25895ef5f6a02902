"""The time of the admin's pages, with a million usage rows in the 30 days that the overview shows."""

import sys
import time
from statistics import median
from typing import Any

import pytest

from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server
from tests.support.services import PostgreSQL

ROWS, DAYS = 1_000_000, 29
USAGE = "/admin/chat_scopes/usage/"
OVERVIEW = f"{USAGE}overview/"
# The path and the user. User 2 sees only the largest account.
PAGES = {"Overview": (OVERVIEW, 1), "One account's overview": (OVERVIEW, 2), "Usage list": (USAGE, 1)}
UNSUMMED = "Overview with no day summed"


def load(server: Server, path: str, user: int) -> float:
    start = time.monotonic()
    if b"claude-sonnet" not in server.read(path, user):
        raise RuntimeError(f"{path} shows no usage.")
    return (time.monotonic() - start) * 1000


def measure(lab: Lab, database: dict[str, Any]) -> dict[str, list[float]]:
    """For each page, the best of three times in each round, in milliseconds. The first visit happens only once."""
    lab.fill(database, "seed_usage", ROWS, DAYS)
    with lab.servers(OURS, database=database, DJANGO_SETTINGS_MODULE="benchmarks.apps.admin_settings") as (server,):
        load(server, USAGE, 1)
        first = load(server, OVERVIEW, 1)
        times = {
            page: [min(load(server, *request) for _ in range(3)) for _ in range(lab.rounds)]
            for page, request in PAGES.items()
        }
    return {**times, UNSUMMED: [first] * lab.rounds}


async def run(lab: Lab, report: Report) -> None:
    results = {"SQLite": measure(lab, lab.sqlite())}
    try:
        with PostgreSQL() as postgresql:
            results["PostgreSQL"] = measure(lab, postgresql.create())
    except pytest.skip.Exception as missing:
        print(f"The overview on PostgreSQL was not measured. {missing}", file=sys.stderr)
    shares = {name: ratios(times["Overview"], times[UNSUMMED]) for name, times in results.items()}
    rows = [(name, *(spread(each, 0) for each in results[name].values()), spread(shares[name])) for name in results]
    header = ("Database", *(f"{page}, ms" for page in (*PAGES, UNSUMMED)), "First over last")
    report.table(f"The admin with {ROWS:,} usage rows", header, rows)
    worst = max(shares.values(), key=median)
    report.targets.append(Target("Overview time, over that of reading every row", worst, 0.1))
