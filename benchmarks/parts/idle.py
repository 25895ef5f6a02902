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


async def fill(server: Server) -> list[Client]:
    async def some(first: int) -> list[Client]:
        clients = []
        for user in range(first + 1, USERS + 1, AT_ONCE):
            clients.append(await server.client(user=user))
            if server.name in (OURS, DAPHNE):
                await clients[-1].load(conversation_id(user))
        return clients

    return [client for group in await asyncio.gather(*map(some, range(AT_ONCE))) for client in group]


async def kilobytes_each(lab: Lab, name: str, report: Report | None) -> float:
    """A new process each time, since one that has held sockets reuses their memory."""
    with lab.servers(name) as [server]:
        await warm_up([server])
        before = server.memory()
        clients = await fill(server)
        grown = server.memory() - before
        if report:
            await watch(server, report)
        for client in clients:
            if client.socket.close_code is not None:
                raise ConnectionError(f"{name} closed an idle socket")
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
    sizes = {name: await kilobytes_each(lab, name, report if name == OURS else None) for name in NAMES}
    rows = [(name, f"{size:.1f}", f"{size / sizes[PEER]:.2f}") for name, size in sizes.items()]
    report.table("Memory per idle socket", ("Server", "KiB per socket", "Over Chainlit's"), rows)
    report.targets.append(Target("Memory per idle socket, over Chainlit's", [sizes[OURS] / sizes[PEER]], 1))
