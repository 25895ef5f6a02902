"""The time of a search that finds nothing, with ten times the user's own messages and ten times the others'."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any

import pytest

from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server
from tests.support.services import PostgreSQL

# The messages of the user who searches, and of all others.
SIZES = ((10_000, 10_000), (100_000, 10_000), (10_000, 100_000))
REPEATS = 7


def miss(server: Server) -> float:
    start = time.monotonic()
    if server.get("/chat/api/conversations/?q=ERR-4471")["results"]:
        raise RuntimeError("The search was meant to find nothing.")
    return (time.monotonic() - start) * 1000


def measure(lab: Lab, new_database: Callable[[], dict[str, Any]]) -> list[list[float]]:
    """For each size, the best time of each round in milliseconds."""
    with ExitStack() as stack:
        servers = []
        for size in SIZES:
            lab.fill(database := new_database(), "seed_search", *size)
            servers += stack.enter_context(lab.servers(OURS, database=database, BENCH_UNPACED="1"))
        best: dict[Server, list[float]] = {server: [] for server in servers}
        for _ in range(lab.rounds):
            repeats = [{server: miss(server) for server in servers} for _ in range(REPEATS)]
            for server in servers:
                best[server].append(min(times[server] for times in repeats))
        return list(best.values())


async def run(lab: Lab, report: Report) -> None:
    results = {"SQLite": measure(lab, lab.sqlite)}
    try:
        with PostgreSQL() as postgresql:
            results["PostgreSQL"] = measure(lab, postgresql.create)
    except pytest.skip.Exception as missing:
        print(f"Search on PostgreSQL was not measured. {missing}", file=sys.stderr)
    growths = {name: ratios(crowded, small) for name, (small, _, crowded) in results.items()}
    rows = [(name, *(spread(times, 0) for times in results[name]), spread(growths[name])) for name in results]
    header = ("Database", *(f"{own:,} own and {others:,} others', ms" for own, others in SIZES), "Third over first")
    report.table("A search that finds nothing", header, rows)
    worst = max(growths.values(), key=median)
    report.targets.append(Target("Search time for ten times the other users' messages", worst, 1.2))
