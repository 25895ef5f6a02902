"""Server CPU per delta, for 50 streams of 500 deltas at 100 a second."""

from collections import defaultdict

from benchmarks.load import answers, cpu_for, warm_up
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import EVERY, OURS, PEER, PEERS, PROVIDER, UVLOOP, Lab

STREAMS, DELTAS = 50, 500
# The agent, the answers' style (None: half prose, half Markdown), the servers, and the target.
CASES = {
    "Generator": ("generator", None, EVERY, 0.45),
    "Generator, one long paragraph": ("generator", "one paragraph", (*PEERS, OURS), 0.5),
    "Generator, all Markdown": ("generator", "markdown", (PEER, OURS), None),
    "`FunctionModel`": ("function", None, (PEER, OURS, UVLOOP), 0.75),
    "OpenAI protocol": ("openai", None, (PEER, OURS), None),
}


async def run(lab: Lab, report: Report) -> None:
    rows = []
    with (
        lab.servers(PROVIDER) as [provider],
        lab.servers(*EVERY, BENCH_PROVIDER=f"http://127.0.0.1:{provider.port.number}") as everyone,
    ):
        for case, (agent, style, names, limit) in CASES.items():
            servers = [server for server in everyone if server.name in names]
            await warm_up(servers, agent)
            wanted = [answers(STREAMS, DELTAS, style=style) for _ in range(lab.rounds)]
            costs: dict[str, list[float]] = defaultdict(list)
            for server in lab.interleaved(servers):
                seconds = await cpu_for(
                    server, wanted[len(costs[server.name])], agent, goes_on=style == "one paragraph"
                )
                costs[server.name].append(seconds / STREAMS / DELTAS * 1e6)
            rows += [(case, name, spread(costs[name], 0), spread(ratios(costs[name], costs[PEER]))) for name in names]
            if limit:
                what = f"CPU per delta, {case.replace('Generator', 'generator')}, over Chainlit's"
                report.targets.append(Target(what, ratios(costs[OURS], costs[PEER]), limit))
    report.table("CPU per delta", ("Agent", "Server", "µs per delta", "Over Chainlit's"), rows)
