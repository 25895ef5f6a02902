"""What answers of a million characters cost their owner, and a bystander."""

import asyncio
import time
from collections import defaultdict
from itertools import cycle

from benchmarks.answers import Answer
from benchmarks.clients import Client, Reading
from benchmarks.load import warm_up
from benchmarks.parts.fairness import GREEDY_USER, TRIES, first_text
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import OURS, Lab, Server

CONVERSATIONS = 6  # Their HTML is more than the cache holds, so each load renders.
STOP_AT = 750_000


async def stop_a_runaway(server: Server) -> tuple[str, float]:
    """Its conversation, and the seconds until the Stop is confirmed."""
    async with server.clients(1, user=GREEDY_USER) as [client]:
        reading = Reading(Answer("markdown", deltas=1000, width=1000, rate=900))
        await client.say(reading.answer.prompt())
        while len(reading.text) < STOP_AT:
            await client.take(reading)
        began = time.monotonic()
        await client.send(type="force_unlock")
        while (frame := await client.frame())["type"] != "unlocked":
            pass
        return frame["conversationId"], time.monotonic() - began


async def keep_loading(client: Client, conversations: list[str]) -> None:
    for conversation in cycle(conversations):
        await client.load(conversation)


async def measure(server: Server) -> dict[str, float]:
    stopped = dict([await stop_a_runaway(server) for _ in range(CONVERSATIONS)])
    conversations = list(stopped)
    async with server.clients(CONVERSATIONS, user=GREEDY_USER) as tabs, server.clients(TRIES) as bystanders:
        began = time.monotonic()
        await tabs[0].load(conversations[0])
        figures = {"stop": max(stopped.values()), "load": time.monotonic() - began}
        figures["quiet"] = await first_text(bystanders)
        async with asyncio.TaskGroup() as group:
            loading = [
                group.create_task(keep_loading(tab, conversations[index:] + conversations[:index]))
                for index, tab in enumerate(tabs)
            ]
            figures["beside"] = await first_text(bystanders)
            for task in loading:
                task.cancel()
    return figures


async def run(lab: Lab, report: Report) -> None:
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(lab.rounds):
        with lab.servers(OURS, database=None) as [server]:
            await warm_up([server])
            for name, value in (await measure(server)).items():
                figures[name].append(value)
    slower = ratios(figures["beside"], figures["quiet"])
    header = ("Slowest Stop, s", "A later load, s", "A bystander's first text, quiet, ms", "Beside loads, ms", "Ratio")
    report.table("Runaway answers", header, [[*(spread(values, 1) for values in figures.values()), spread(slower)]])
    report.targets.append(
        Target("A bystander's first text beside loads of runaway answers, over a quiet one", slower, 3)
    )
