"""Two sync workers of gunicorn on PostgreSQL, while 20 people stream by polling."""

import asyncio
import json
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

import pytest

from benchmarks.answers import Answer
from benchmarks.http_clients import PollClient
from benchmarks.load import answers, ask_all
from benchmarks.report import Report, Target, p95, ratios, spread
from benchmarks.servers import GUNICORN, Lab, Server
from tests.support.services import PostgreSQL, Redis

PEOPLE, DELTAS, START_SECONDS = 20, 1000, 2
VISIT_SECONDS, QUIET_SECONDS = 0.05, 2
IDLE_POLLS = 200
LAG_LIMITS = {"With Redis": 0.4, "Without": 1.3}


def people(server: Server, number: int) -> list[PollClient]:
    return [PollClient(server.port.number, next(server.users), "generator") for _ in range(number)]


async def visits(server: Server, until: asyncio.Future[object]) -> list[float]:
    """How long the host's own page takes, again and again."""

    def visit() -> float:
        start = time.monotonic()
        server.read("/people/")
        return time.monotonic() - start

    times = []
    while not until.done():
        times.append(await asyncio.to_thread(visit))
        await asyncio.sleep(VISIT_SECONDS)
    return times


async def measure(server: Server) -> dict[str, float]:
    quiet = await visits(server, asyncio.ensure_future(asyncio.sleep(QUIET_SECONDS)))
    streaming = asyncio.ensure_future(ask_all(people(server, PEOPLE), answers(PEOPLE, DELTAS), START_SECONDS))
    busy = await visits(server, streaming)
    lags = [lag for reading in await streaming for lag in reading.lags()]
    return {"quiet": median(quiet), "busy": median(busy), "slow": p95(busy), "lag": p95(lags)}


async def idle_queries(server: Server) -> float:
    """To one decimal, since upkeep makes a few meanwhile."""
    [client] = people(server, 1)
    await client.ask(Answer(deltas=1))
    await client.poll()
    before = server.counts()["ours"]
    for _ in range(IDLE_POLLS):
        await client.poll()
    return round((server.counts()["ours"] - before) / IDLE_POLLS, 1)


async def growth(server: Server) -> float:
    short, long = people(server, 2)
    await ask_all([short, long], [Answer("one paragraph", DELTAS // 10), Answer("one paragraph", DELTAS)])
    return len(json.dumps(long.pages)) / len(json.dumps(short.pages))


async def run(lab: Lab, report: Report) -> None:
    results: dict[str, dict[str, list[float]]] = {case: defaultdict(list) for case in LAG_LIMITS}
    with ExitStack() as stack:
        try:
            redis, postgresql = stack.enter_context(Redis()), PostgreSQL()
        except pytest.skip.Exception as missing:
            print(f"WSGI was not measured. {missing}", file=sys.stderr)
            return
        postgresql.command.remove("-F")  # The tests do without fsync; a deployment does not.
        lab.seed(database := stack.enter_context(postgresql).create())
        with lab.servers(GUNICORN, database=database) as [single]:  # One worker, so that it counts all queries.
            queries = await idle_queries(single)
        servers = {}
        for case, env in zip(LAG_LIMITS, ({"BENCH_REDIS": redis.url}, {}), strict=True):
            [servers[case]] = stack.enter_context(lab.servers(GUNICORN, database=database, WEB_CONCURRENCY="2", **env))
            await ask_all(people(servers[case], 10), answers(10, rate=500))
        for case in lab.interleaved(list(servers)):
            for name, value in (await measure(servers[case])).items():
                results[case][name].append(value)
        more_bytes = await growth(servers["With Redis"])
    headings = {"quiet": "Host's view, quiet", "busy": "Busy", "slow": "Busy, p95", "lag": "Lag of the text, p95"}
    rows = [
        (heading, *(spread([1000 * value for value in results[case][name]], 1) for case in results))
        for name, heading in headings.items()
    ]
    report.table("Two sync workers, 20 people", ("ms", *results), rows)
    for case, found in results.items():
        slower = ratios(found["busy"], found["quiet"])
        report.targets.append(Target(f"WSGI, {case.lower()}: host's view over its quiet time", slower, 2))
        report.targets.append(Target(f"WSGI, {case.lower()}: lag of the text, s", found["lag"], LAG_LIMITS[case]))
    report.targets.append(Target("Queries of ours for an idle poll", [queries], 1, digits=1))
    report.targets.append(Target("Bytes polled for ten times the answer", [more_bytes], 10, digits=1))
