"""One against two web processes on PostgreSQL and Redis."""

import asyncio
import os
import sys
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path

import pytest

from benchmarks.apps.seed import conversation_id
from benchmarks.clients import Reading
from benchmarks.load import answers, ask_all, warm_up
from benchmarks.report import Report, p95, spread
from benchmarks.servers import OURS, Lab, Server, cpu_seconds
from tests.support.services import PostgreSQL, Redis

STREAMS, DELTAS, SECONDS = 50, 500, 5
# The number of web processes, and whether a second tab follows each stream from the other process.
CASES = {"One process": (1, False), "Two processes": (2, False), "Two, with a tab on each": (2, True)}
# What is metered for one second of one stream: its heading, its unit and its digits.
COLUMNS = {
    "web": ("Web CPU, ms", 1000, 2),
    "postgresql": ("PostgreSQL CPU, ms", 1000, 2),
    "redis": ("Redis CPU, ms", 1000, 2),
    "queries": ("Queries", 1, 1),
    "rows": ("Rows written", 1, 1),
    "wal": ("WAL, KB", 0.001, 1),
    "publishes": ("Publishes", 1, 1),
}


def family_cpu(pid: int) -> float:
    """A process and its children, those that have exited included."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    total = cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                total += cpu_seconds(int(stat.parent.name))
    return total


def meters(servers: list[Server], postgresql: PostgreSQL, redis: Redis) -> Counter[str]:
    with redis.client() as client:
        publishes = client.info("commandstats").get("cmdstat_publish", {"calls": 0})["calls"]
    wal = int(postgresql.query("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])
    readings = Counter(
        publishes=publishes, wal=wal, postgresql=family_cpu(postgresql.pid), redis=cpu_seconds(redis.pid)
    )
    for server in servers:
        readings.update(server.counts(), web=server.cpu())
    return readings


async def measure(servers: list[Server], followed: bool, postgresql: PostgreSQL, redis: Redis) -> dict[str, float]:
    async with AsyncExitStack() as stack:
        askers, followers = [], []
        for index in range(STREAMS):
            user = next(servers[0].users)
            for offset, group in enumerate([askers, followers] if followed else [askers]):
                server = servers[(index + offset) % len(servers)]
                group += await stack.enter_async_context(server.clients(1, user=user))
                await group[-1].load(conversation_id(user))
        wanted, before = answers(STREAMS, DELTAS), meters(servers, postgresql, redis)
        following = [client.read(Reading(answer)) for client, answer in zip(followers, wanted, strict=False)]
        asked, *seen = await asyncio.gather(ask_all(askers, wanted), *following)
        after = meters(servers, postgresql, redis)
    for reading, original in zip(seen, asked, strict=False):
        reading.sent = original.sent
    lag = p95(lag for reading in seen or asked for lag in reading.lags())
    return {"lag": lag, **{name: (after[name] - before[name]) / STREAMS / SECONDS for name in COLUMNS}}


async def run(lab: Lab, report: Report) -> None:
    results: dict[str, list[dict[str, float]]] = defaultdict(list)
    with ExitStack() as stack:
        try:
            redis, postgresql = stack.enter_context(Redis()), PostgreSQL()
        except pytest.skip.Exception as missing:
            print(f"The cluster was not measured. {missing}", file=sys.stderr)
            return
        postgresql.command.remove("-F")  # The tests do without fsync; a deployment does not.
        lab.seed(database := stack.enter_context(postgresql).create())
        servers = stack.enter_context(lab.servers(OURS, OURS, database=database, BENCH_REDIS=redis.url))
        await warm_up(servers)
        for case in lab.interleaved(list(CASES)):
            processes, followed = CASES[case]
            results[case].append(await measure(servers[:processes], followed, postgresql, redis))
        connections = postgresql.connections(database["NAME"]) / len(servers)
    rows = [
        (heading, *(spread([result[name] * unit for result in results[case]], digits) for case in CASES))
        for name, (heading, unit, digits) in {**COLUMNS, "lag": ("Lag of the text, p95, ms", 1000, 0)}.items()
    ]
    report.table("PostgreSQL and Redis", ("For one second of one stream", *CASES), rows)
    print(f"Each web process holds {connections:.1f} connections to PostgreSQL.\n", flush=True)
