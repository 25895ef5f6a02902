"""How long another socket waits for its pong while 100 KB of costly Markdown goes through the server."""

import asyncio
from collections import defaultdict
from itertools import product

from benchmarks.answers import COSTLY, Answer
from benchmarks.load import warm_up
from benchmarks.report import Report, Target, spread
from benchmarks.servers import OURS, Lab, Server

RENDERERS = ("markdown-it", "python-markdown")
# Who writes the text, and the server's environment.
CASES = {
    "from a user": ("user", {}),
    "from a model": ("model", {}),
    "from a model, with `gc.freeze()`": ("model", {"BENCH_FREEZE": "1"}),
}
STYLES = ("markdown", *COSTLY)
PING_SECONDS = 0.005
LIMIT_MS = 100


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
    delays: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    rows = list(product(RENDERERS, CASES))
    for renderer, case in rows:
        source, env = CASES[case]
        with lab.servers(OURS, database=None, BENCH_RENDERER=renderer, **env) as [server]:
            await warm_up([server])
            for style in lab.interleaved(list(STYLES)):
                delays[renderer, case, style].append(await longest_ping(server, style, source))
    header = ("100 KB", *(style.capitalize() if style in COSTLY else "Ordinary Markdown" for style in STYLES))
    table = [(", ".join(row), *(spread(delays[*row, style], 0) for style in STYLES)) for row in rows]
    report.table("Longest ping on another socket, ms", header, table)
    worst = [max(values) for values in zip(*delays.values(), strict=True)]
    report.targets.append(Target("Longest ping beside costly input, ms", worst, LIMIT_MS, digits=0))
