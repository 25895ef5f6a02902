"""On PostgreSQL: how soon another process continues the answers of one that is stopped, and how fast tasks fire."""

import asyncio
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import median

from benchmarks.answers import Answer
from benchmarks.clients import Reading
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import DAPHNE, OURS, Lab, Server
from tests.support.services import PostgreSQL

ANSWERS, TASKS = 20, 2000
LIMIT_SECONDS = 2
Query = Callable[[str], list[tuple[int]]]


async def until_none(query: Query, rows: str, every: float = 0.05) -> None:
    while query(f"SELECT count(*) FROM {rows}")[0][0]:  # noqa: ASYNC110 (It waits for another process.)
        await asyncio.sleep(every)


async def hand_over(leaving: Server, query: Query) -> float:
    """The seconds from SIGTERM until every answer's continuation has ended. Each is one word."""
    await warm_up([leaving])
    clients = [await leaving.client() for _ in range(ANSWERS)]
    for client in clients:
        await client.say((reading := Reading(Answer(deltas=6000))).answer.prompt())
        while not reading.text:
            await client.take(reading)
    listening = asyncio.gather(*(client.listen() for client in clients), return_exceptions=True)
    began = time.monotonic()
    leaving.child.send_signal(signal.SIGTERM)
    await until_none(query, "chat_scopes_turn WHERE ended_at IS NULL")
    seconds = time.monotonic() - began
    await listening
    return seconds


async def fire_tasks(server: Server, query: Query) -> tuple[float, float]:
    """The tasks fired in a second, and a person's wait for their first text meanwhile."""
    query(
        "INSERT INTO chat_scopes_task "
        "(uuid, conversation_id, prompt, time_zone, cron, run_at, due_at, paused, pause_reason, failures, created_at, "
        "owner_id, held_by) "
        f"SELECT gen_random_uuid(), id, 'Check.', 'UTC', '', 1, 1, false, '', 0, now(), owner_id, '' "
        "FROM chat_scopes_conversation "
        f"ORDER BY id LIMIT {TASKS}"
    )
    began, waits = time.monotonic(), []
    firing = asyncio.create_task(until_none(query, "chat_scopes_task WHERE due_at IS NOT NULL", every=0.5))
    while not firing.done():
        await asyncio.wait([firing], timeout=2)
        client = await server.client()
        waits.append((await client.ask(Answer(deltas=1))).first_text * 1000)
        await client.close()
    return TASKS / (time.monotonic() - began), median(waits)


async def run(lab: Lab, report: Report) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    with PostgreSQL() as postgresql:
        lab.seed(database := postgresql.create())

        def query(sql: str) -> list[tuple[int]]:
            return postgresql.query(sql, database["NAME"])

        with lab.servers(OURS, database=database) as [staying]:
            await warm_up([staying])
            for name in lab.interleaved([OURS, DAPHNE]):
                with lab.servers(name, database=database) as [leaving]:
                    seconds[name].append(await hand_over(leaving, query))
            alone, wait_alone = await fire_tasks(staying, query)
            with lab.servers(OURS, database=database) as second:
                await warm_up(second)
                together, wait_together = await fire_tasks(staying, query)
    rows = [(name, spread(values)) for name, values in seconds.items()]
    report.table("SIGTERM with 20 answers in flight", ("Server", "Seconds until all are continued"), rows)
    rows = [
        ("One", f"{alone:.0f}", "1.00", f"{wait_alone:.0f}"),
        ("Two", f"{together:.0f}", spread(ratios([together], [alone])), f"{wait_together:.0f}"),
    ]
    report.table("2,000 tasks due at once", ("Processes", "Tasks a second", "Ratio", "A person's first text, ms"), rows)
    worst = [max(both) for both in zip(*seconds.values(), strict=True)]
    report.targets.append(Target("Seconds from SIGTERM until 20 answers are continued", worst, LIMIT_SECONDS))
