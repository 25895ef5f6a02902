"""What 5,000 idle sockets cost, each on its own conversation and login. Sizes and counts need only one round."""

import asyncio

from benchmarks.apps.seed import conversation_id
from benchmarks.clients import Client
from benchmarks.load import warm_up
from benchmarks.report import Report, Target
from benchmarks.servers import DAPHNE, FLOOR, OURS, PEER, USERS, Lab, Server

NAMES = (PEER, OURS, DAPHNE, FLOOR)
AT_ONCE = 10
MINUTE = 60


async def fill(server: Server, users: range, held: dict[Client, asyncio.Task[None]]) -> None:
    for user in users:
        client = await server.client(user=user)
        if server.name in (OURS, DAPHNE):
            await client.load(conversation_id(user))
        held[client] = asyncio.create_task(client.listen())


async def kilobytes_each(lab: Lab, name: str, report: Report) -> float:
    """A new process each time, since one that has held sockets reuses their memory."""
    held: dict[Client, asyncio.Task[None]] = {}
    with lab.servers(name) as [server]:
        await warm_up([server])
        before = server.memory()
        await asyncio.gather(*(fill(server, range(first + 1, USERS + 1, AT_ONCE), held) for first in range(AT_ONCE)))
        grown = server.memory() - before
        if name == OURS:
            await watch(server, report)
        for client, listening in held.items():
            if not listening.cancel():
                raise ConnectionError(f"{name} closed an idle socket") from listening.exception()
            client.socket.transport.abort()
    return grown / USERS / 1024


async def watch(server: Server, report: Report) -> None:
    queries, cpu = server.counts()["queries"], server.cpu()
    await asyncio.sleep(MINUTE)
    queries, cpu = server.counts()["queries"] - queries, server.cpu() - cpu
    header = ("Server", "Queries", "Share of one core")
    report.table("One minute with 5,000 idle sockets", header, [(server.name, f"{queries:,}", f"{cpu / MINUTE:.1%}")])
    report.targets.append(Target("Queries a minute for 5,000 idle sockets", [queries], 1000, digits=0))


async def run(lab: Lab, report: Report) -> None:
    sizes = {name: await kilobytes_each(lab, name, report) for name in NAMES}
    rows = [(name, f"{size:.1f}", f"{size / sizes[PEER]:.2f}") for name, size in sizes.items()]
    report.table("Memory per idle socket", ("Server", "KiB per socket", "Over Chainlit's"), rows)
    report.targets.append(Target("Memory per idle socket, over Chainlit's", [sizes[OURS] / sizes[PEER]], 1))
