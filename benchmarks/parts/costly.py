"""How long another socket waits for its pong while 100 KB of costly Markdown goes through the server."""

import asyncio
from collections import defaultdict

from benchmarks.answers import COSTLY, Answer
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, spread
from benchmarks.servers import OURS, Lab, Server

RENDERERS = ("markdown-it", "python-markdown")
STYLES = ("markdown", *COSTLY)
PING_SECONDS = 0.005
LIMIT_MS = 250


async def longest_ping(server: Server, style: str, source: str) -> float:
    costly = Answer(style, deltas=50, width=1995)  # With the prompt's own line, this is within a message's limit.
    async with server.clients(2) as [asker, bystander]:
        turn = asyncio.create_task(
            asker.ask(costly) if source == "model" else asker.ask(Answer(deltas=1), costly.text())
        )
        delays = []
        while not turn.done():
            delays.append(await bystander.ping())
            await asyncio.sleep(PING_SECONDS)
        await turn
    return max(delays) * 1000


async def run(lab: Lab, report: Report) -> None:
    columns = [(renderer, source) for renderer in RENDERERS for source in ("model", "user")]
    delays: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for renderer in RENDERERS:
        with lab.servers(OURS, BENCH_RENDERER=renderer) as [server]:
            await warm_up([server])
            for style, source in lab.interleaved([(style, source) for style in STYLES for source in ("model", "user")]):
                delays[style, renderer, source].append(await longest_ping(server, style, source))
    rows = [
        (style if style in COSTLY else "ordinary Markdown", *(spread(delays[style, *column], 0) for column in columns))
        for style in STYLES
    ]
    header = ("100 KB of", *(f"{renderer}, from a {source}" for renderer, source in columns))
    report.table("Longest ping on another socket, ms", header, rows)
    worst = [max(values) for values in zip(*delays.values(), strict=True)]
    report.targets.append(Target("Longest ping beside costly input, ms", worst, LIMIT_MS, digits=0))
