"""How long a bystander waits for their first text while one user keeps 500 sockets loading."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from statistics import median

from websockets.exceptions import ConnectionClosed

from benchmarks.answers import Answer
from benchmarks.apps.seed import conversation_id
from benchmarks.clients import Client
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import DAPHNE, OURS, Lab, Server

SOCKETS, LOADS, TRIES = 500, 20, 15
GREEDY_USER = 2  # Their conversation has a full page of messages.


async def drain(client: Client) -> None:
    with suppress(ConnectionClosed):
        async for _frame in client.socket:
            pass


@asynccontextmanager
async def many_loads(server: Server) -> AsyncIterator[None]:
    async with server.clients(SOCKETS, user=GREEDY_USER) as clients:
        draining = [asyncio.create_task(drain(client)) for client in clients]
        for client in clients * LOADS:
            with suppress(ConnectionClosed):
                await client.send(type="load_conversation", conversationId=conversation_id(GREEDY_USER))
        yield
    await asyncio.gather(*draining)


async def first_text(bystanders: list[Client]) -> float:
    waits = []
    for client in bystanders:
        await asyncio.sleep(random.uniform(0, 0.1))
        waits.append((await client.ask(Answer(deltas=1))).first_text * 1000)
    return median(waits)


async def run(lab: Lab, report: Report) -> None:
    waits: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for name in (OURS, DAPHNE):
        lab.seed(database := lab.sqlite(), messages=40)
        with lab.servers(name, database=database) as [server]:
            await warm_up([server])
            for crowded in lab.interleaved([False, True]):
                async with server.clients(TRIES) as bystanders, many_loads(server) if crowded else nullcontext():
                    waits[name, crowded].append(await first_text(bystanders))
    slower = {name: ratios(waits[name, True], waits[name, False]) for name in (OURS, DAPHNE)}
    rows = [
        (name, spread(waits[name, False], 1), spread(waits[name, True], 1), spread(slower[name])) for name in slower
    ]
    report.table("A bystander's first text", ("Server", "Quiet, ms", "Beside 10,000 loads, ms", "Ratio"), rows)
    worst = [max(both) for both in zip(*slower.values(), strict=True)]
    report.targets.append(
        Target("A bystander's first text beside one user's 500 sockets, over a quiet server's", worst, 3)
    )
