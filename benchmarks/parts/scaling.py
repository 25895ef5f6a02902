"""The CPU that ten times the answer's length, the streams or the tabs cost."""

import asyncio
from collections import defaultdict

from benchmarks.answers import Answer
from benchmarks.apps.seed import conversation_id
from benchmarks.clients import Reading
from benchmarks.load import answers, cpu_for, warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server


async def length(server: Server, deltas: int) -> float:
    return await cpu_for(server, answers(10, deltas, rate=500))


async def streams(server: Server, number: int) -> float:
    return await cpu_for(server, answers(number, deltas=200))


async def tabs(server: Server, number: int) -> float:
    user, answer = next(server.users), Answer("markdown", deltas=200)
    async with server.clients(number, user=user) as clients:
        for client in clients:
            await client.load(conversation_id(user))
        before = server.cpu()
        await asyncio.gather(clients[0].ask(answer), *(client.read(Reading(answer)) for client in clients[1:]))
        return server.cpu() - before


CASES = {"deltas in an answer": (length, 500), "streams": (streams, 10), "tabs on one conversation": (tabs, 10)}


async def run(lab: Lab, report: Report) -> None:
    rows = []
    with lab.servers(OURS, BENCH_UNPACED="1") as [server]:
        await warm_up([server])
        for what, (measure, small) in CASES.items():
            costs: dict[int, list[float]] = defaultdict(list)
            for size in lab.interleaved([small, small * 10]):
                costs[size].append(await measure(server, size) * 1000)
            before, after = costs[small], costs[small * 10]
            growth = ratios(after, before)
            rows.append((f"{small} to {small * 10:,} {what}", spread(before, 0), spread(after, 0), spread(growth, 1)))
            report.targets.append(Target(f"CPU for ten times the {what}", growth, 11, digits=1))
    report.table("Ten times the load", ("From, to", "CPU before, ms", "CPU after, ms", "Ratio"), rows)
