"""Many answers at once."""

import asyncio
import random
import time
from dataclasses import replace

from benchmarks.answers import Answer, mixed
from benchmarks.clients import Client, Reading
from benchmarks.servers import Server

SPREAD_SECONDS = 0.5


def answers(number: int, deltas: int = 500, rate: float = 100, style: str | None = None) -> list[Answer]:
    return [Answer(style or mixed(index), deltas, rate) for index in range(number)]


async def ask_at(moment: float, client: Client, answer: Answer, *, on_clock: bool = False) -> Reading:
    """With `on_clock`, the answer is due from that moment, however late the server gets to it."""
    await asyncio.sleep(moment - time.monotonic())
    return await client.ask(replace(answer, start=moment) if on_clock else answer)


async def ask_all(clients: list[Client], wanted: list[Answer], spread: float = SPREAD_SECONDS) -> list[Reading]:
    """Random starts keep the streams out of step, as real ones are."""
    now = time.monotonic()
    pairs = zip(clients, wanted, strict=True)
    return await asyncio.gather(*(ask_at(now + random.uniform(0, spread), *pair) for pair in pairs))


async def cpu_for(server: Server, wanted: list[Answer], agent: str = "generator", *, goes_on: bool = False) -> float:
    """The server's CPU seconds from the first send until it is idle again.

    Each answer opens a conversation or, with `goes_on`, is the second of one.
    """
    async with server.clients(len(wanted), agent) as clients:
        if goes_on:
            await ask_all(clients, answers(len(clients), rate=2000))
            await server.settle()
        before = server.cpu()
        await ask_all(clients, wanted)
        await server.settle()
        return server.cpu() - before


async def warm_up(servers: list[Server], agent: str = "generator") -> None:
    """Imports, threads and connections are paid for once, and are not measured."""
    await asyncio.gather(*(cpu_for(server, answers(10, rate=2000), agent) for server in servers))
