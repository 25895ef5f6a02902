"""The CPU of one answer that 20 members follow, beside one that 20 tabs of its author follow."""

import asyncio
from collections import defaultdict
from itertools import islice

from benchmarks.answers import Answer
from benchmarks.apps.seed import conversation_id
from benchmarks.clients import Reading
from benchmarks.http_clients import http_request
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server

FOLLOWERS = 20
ANSWERS = 3


async def invite(server: Server, owner: int, member: int) -> None:
    route = f"conversations/{conversation_id(owner)}/members/user{member}/"
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port.number)
    writer.write(http_request(owner, route, {"role": "writer"}, method="PUT"))
    response = await reader.read()
    writer.close()
    if not response.startswith(b"HTTP/1.1 204"):
        raise RuntimeError(response)


async def cpu_of_an_answer(server: Server, *, shared: bool) -> float:
    users = list(islice(server.users, FOLLOWERS)) if shared else [next(server.users)] * FOLLOWERS
    for member in users[1:] if shared else ():
        await invite(server, users[0], member)
    clients, answer = [await server.client(user=user) for user in users], Answer("markdown", deltas=500)
    for client in clients:
        await client.load(conversation_id(users[0]))
    await server.settle()
    before = server.cpu()
    for _ in range(ANSWERS):
        await asyncio.gather(clients[0].ask(answer), *(client.read(Reading(answer)) for client in clients[1:]))
    spent = server.cpu() - before
    for client in clients:
        await client.close()
    return spent / ANSWERS


async def run(lab: Lab, report: Report) -> None:
    costs: dict[bool, list[float]] = defaultdict(list)
    with lab.servers(OURS, BENCH_UNPACED="1", BENCH_SHARING="1") as [server]:
        await warm_up([server])
        for shared in lab.interleaved([False, True]):
            costs[shared].append(await cpu_of_an_answer(server, shared=shared) * 1000)
    ratio = ratios(costs[True], costs[False])
    row = (spread(costs[False], 0), spread(costs[True], 0), spread(ratio))
    report.table(f"One answer with {FOLLOWERS} followers", ("CPU with tabs, ms", "With members, ms", "Ratio"), [row])
    report.targets.append(Target(f"CPU for {FOLLOWERS} members, over {FOLLOWERS} tabs", ratio, 1.3))
