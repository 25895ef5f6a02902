"""The time and the queries that ten times the stored conversations, and the messages in one, cost."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, closing
from statistics import median

from benchmarks.answers import Answer
from benchmarks.apps.seed import GROUP, conversation_id
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server

SIZES = ((10_000, 1_000), (100_000, 10_000))
OWNER_OF = {"conversations": 1, "messages": 2}
REPEATS = 15


async def visit(server: Server, user: int) -> AsyncIterator[tuple[str, float, int]]:
    """List, load and start a turn. Yields each step's name, seconds and queries."""

    def queries() -> int:
        nonlocal counted
        before, counted = counted, server.counts()["queries"]
        return counted - before

    async with server.clients(1, user=user) as [client]:
        counted = server.counts()["queries"]
        start = time.monotonic()
        server.get(f"/chat/api/generator/scopes/{GROUP}/conversations/", user)
        yield "list", time.monotonic() - start, queries()
        start = time.monotonic()
        await client.load(conversation_id(user))
        yield "load", time.monotonic() - start, queries()
        yield "start a turn", (await client.ask(Answer(deltas=1))).first_text, queries()


def lift_rate_limit(file: str) -> None:
    with closing(sqlite3.connect(file, timeout=20, isolation_level=None)) as connection:
        connection.execute("DELETE FROM chat_scopes_allowance")


async def run(lab: Lab, report: Report) -> None:
    times: dict[tuple[str, str, Server], list[list[float]]] = defaultdict(lambda: [[] for _ in range(lab.rounds)])
    counts: dict[tuple[str, str, Server], list[int]] = defaultdict(list)
    with ExitStack() as stack:
        databases, servers = [lab.sqlite() for _ in SIZES], []
        for database, size in zip(databases, SIZES, strict=True):
            lab.seed(database, 20, *size)
            servers += stack.enter_context(lab.servers(OURS, database=database, BENCH_UNPACED="1"))
        await warm_up(servers)
        # Round -1 is not measured: it writes the summary that a long conversation would have gathered as it grew.
        for number in range(-1, lab.rounds):
            for database in databases:
                lift_rate_limit(database["NAME"])
            for repeat in range(REPEATS):
                for grown, user in OWNER_OF.items():
                    for server in servers[:: 1 if repeat % 2 else -1]:
                        async for step, seconds, queries in visit(server, user):
                            if number >= 0:
                                times[grown, step, server][number].append(seconds * 1000)
                                counts[grown, step, server].append(queries)
    rows, extra = [], []
    for grown in OWNER_OF:
        growths = []
        for step in ("list", "load", "start a turn"):
            before, after = ([median(values) for values in times[grown, step, server]] for server in servers)
            # The median leaves out the odd query that a timer made meanwhile.
            few, many = (median(counts[grown, step, server]) for server in servers)
            growths.append(ratios(after, before))
            extra.append(many / few)
            rows.append((grown, step, spread(before, 1), spread(after, 1), spread(growths[-1]), f"{few:g}, {many:g}"))
        report.targets.append(Target(f"Time for ten times the {grown}, worst step", max(growths, key=median), 1.2))
    report.targets.append(Target("Queries for ten times either, worst step", [max(extra)], 1))
    header = ("Ten times the", "Step", "Before, ms", "After, ms", "Ratio", "Queries before, after")
    report.table("Ten times the store", header, rows)
