"""What one user's burst of reads costs a bystander, on PostgreSQL with the manual's pool."""

import asyncio
import socket
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from statistics import median
from typing import Any

import pytest

from benchmarks.answers import Answer
from benchmarks.apps.seed import GROUP, conversation_id
from benchmarks.clients import WrongAnswer
from benchmarks.http_clients import http_request
from benchmarks.load import warm_up
from benchmarks.parts.fairness import GREEDY_USER, drain
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server
from tests.support.services import PostgreSQL

POOL = {"min_size": 4, "max_size": 35, "timeout": 5}
MESSAGES, SOCKETS, FRAMES, REQUESTS = 5000, 200, 20, 40
TURNS, PAUSE_SECONDS = 15, 0.05
CHAT = conversation_id(GREEDY_USER)
SCOPE = f"generator/scopes/{GROUP}"

Burst = Callable[[Server], AbstractAsyncContextManager[Any]]


@asynccontextmanager
async def socket_loads(server: Server) -> AsyncIterator[None]:
    async with server.clients(SOCKETS, user=GREEDY_USER) as clients:
        draining = [asyncio.create_task(drain(client)) for client in clients]
        await server.settle()
        for client in clients * FRAMES:
            await client.send(type="load_conversation", conversationId=CHAT)
        yield
    await asyncio.gather(*draining)


def http_loads(route: str, data: Any = None) -> Burst:
    async def load(server: Server) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port.number)
        writer.write(http_request(GREEDY_USER, route, data))
        if (status := (await reader.readline()).split()[1]) not in (b"200", b"429"):
            raise WrongAnswer(status)
        await reader.read()
        writer.close()

    @asynccontextmanager
    async def burst(server: Server) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as loads:
            for _ in range(REQUESTS):
                loads.create_task(load(server))
            yield

    return burst


@asynccontextmanager
async def unread_exports(server: Server) -> AsyncIterator[None]:
    with ExitStack() as stack:
        for _ in range(REQUESTS):
            client = stack.enter_context(socket.socket())
            # With small buffers and segments, the kernel cannot take the whole export off the server's hands.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            client.connect(("127.0.0.1", server.port.number))
            client.sendall(http_request(GREEDY_USER, f"conversations/{CHAT}/export/?format=json"))
        yield


QUIET = "Nothing"
FRAME_BURST = "4,000 `load_conversation` frames over 200 sockets"
BURSTS: dict[str, Burst] = {
    QUIET: lambda server: nullcontext(),
    FRAME_BURST: socket_loads,
    "40 loads through the AI SDK": http_loads(f"{SCOPE}/ai-sdk/{CHAT}/"),
    "40 loads through AG-UI": http_loads(f"{SCOPE}/ag-ui/", {"threadId": CHAT, "runId": "1", "messages": []}),
    "40 exports that are not read": unread_exports,
}


async def measure(server: Server, burst: Burst) -> dict[str, float]:
    """Bystanders take a short turn, one after another, from the moment that the burst has been sent."""
    await warm_up([server])
    server.get(f"/chat/api/{SCOPE}/")  # The first request imports the routes.
    turns, memory, cpu = [], server.memory(), server.cpu()
    most = memory
    async with server.clients(TURNS) as bystanders, burst(server):
        for client in bystanders:
            start = time.monotonic()
            await client.ask(Answer(deltas=1))
            turns.append((time.monotonic() - start) * 1000)
            most = max(most, server.memory())
            await asyncio.sleep(PAUSE_SECONDS)
        cpu = server.cpu() - cpu
        held = min([(await asyncio.to_thread(server.get, "/connections/"))["held"] for _ in range(5)])
    return {"median": median(turns), "slowest": max(turns), "cpu": cpu, "memory": (most - memory) / 1e6, "held": held}


async def run(lab: Lab, report: Report) -> None:
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    try:
        postgresql = PostgreSQL()
    except pytest.skip.Exception as missing:
        print(f"Bursts were not measured. {missing}", file=sys.stderr)
        return
    with postgresql:
        lab.seed(database := postgresql.create() | {"OPTIONS": {"pool": POOL}}, users=100, messages=MESSAGES)
        postgresql.query("ANALYZE", database["NAME"])
        for name in lab.interleaved(list(BURSTS)):
            with lab.servers(OURS, database=database) as [server]:  # A new one has no memory left from the last burst.
                server.users = iter(range(GREEDY_USER + 1, 100))
                for figure, value in (await measure(server, BURSTS[name])).items():
                    results[name][figure].append(value)
    rows = []
    for name, found in results.items():
        slower = {figure: ratios(found[figure], results[QUIET][figure]) for figure in ("median", "slowest")}
        times = [f"{spread(found[figure], 0)}, {spread(slower[figure], 1)}×" for figure in slower]
        rows.append((name, *times, spread(found["cpu"], 1), spread(found["memory"], 0), spread(found["held"], 0)))
        if name == FRAME_BURST:
            for figure, values in slower.items():
                report.targets.append(Target(f"A bystander's {figure} turn beside 4,000 loads, over quiet", values, 3))
    header = ("Beside", "Median turn, ms", "Slowest turn, ms", "Server CPU, s", "More memory, MB", "Connections held")
    report.table("A bystander beside one user's burst", header, rows)
