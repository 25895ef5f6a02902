"""How many streams one process holds while text arrives within 250 ms (p95)."""

import asyncio
import sys
import time
from collections import defaultdict
from math import ceil

from benchmarks.answers import Answer, mixed
from benchmarks.load import answers, ask_at, cpu_for, warm_up
from benchmarks.report import Report, Target, p95, ratios, spread
from benchmarks.servers import OURS, PEER, Lab, Server

LIMIT = 0.25
RATE, ANSWER_SECONDS = 100, 5
HOLD_SECONDS = 2.5
STEP = 1.1


async def lag_with(server: Server, streams: int) -> float:
    """Answers start at an even pace. Once the first has ended, one ends for each that starts; that span is measured."""
    length = ANSWER_SECONDS + HOLD_SECONDS + LIMIT
    offsets = [index * ANSWER_SECONDS / streams for index in range(int(streams * length / ANSWER_SECONDS))]
    async with server.clients(len(offsets)) as clients:
        start, asking = time.monotonic() + 0.1, []
        for index, (client, offset) in enumerate(zip(clients, offsets, strict=True)):
            answer = Answer(mixed(index), ceil(min(ANSWER_SECONDS, length - offset) * RATE), RATE)
            asking.append(ask_at(start + offset, client, answer, on_clock=True))
        readings = await asyncio.gather(*asking)
    steady = start + ANSWER_SECONDS
    return p95(lag for reading in readings for lag in reading.lags(steady, steady + HOLD_SECONDS))


async def most_streams(server: Server, guess: int) -> int:
    """Widen the steps until one number holds and another fails, then halve the gap until it is one step."""
    held, failed, streams, step = 0, 0, guess, STEP
    while True:
        if await lag_with(server, streams) <= LIMIT:
            held = streams
        else:
            failed = streams
        if failed and failed <= ceil(held * STEP) + 1:
            return held
        if held and failed:
            streams = round((held * failed) ** 0.5)
        else:
            streams, step = ceil(held * step) if held else max(1, int(failed / step)), step * step


async def first_guess(server: Server) -> int:
    """The streams that would fill one core."""
    return ceil(40 * ANSWER_SECONDS / await cpu_for(server, answers(40)))


async def run(lab: Lab, report: Report) -> None:
    found: dict[str, list[int]] = defaultdict(list)
    with lab.servers(PEER, OURS) as servers:
        await warm_up(servers)
        for server in lab.interleaved(servers):
            earlier = found[server.name]
            earlier.append(await most_streams(server, earlier[-1] if earlier else await first_guess(server)))
            if not earlier[-1]:
                print(f"{server.name} held not even one stream: the machine is too busy to measure.", file=sys.stderr)
                return
    rows = [(name, spread(streams, 0), spread(ratios(streams, found[PEER]))) for name, streams in found.items()]
    report.table("Streams in one process", ("Server", "Streams within 250 ms", "Over Chainlit's"), rows)
    what = "Streams held within 250 ms, over Chainlit's"
    report.targets.append(Target(what, ratios(found[OURS], found[PEER]), 3, at_least=True))
