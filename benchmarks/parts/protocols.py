"""Server CPU per delta over each protocol, against the socket and against Pydantic AI's own adapters."""

from collections import defaultdict

from benchmarks.answers import Answer
from benchmarks.http_clients import AGUIClient, AISDKClient, EventsClient
from benchmarks.load import answers, ask_all, cpu_for
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import ADAPTERS, OURS, Lab, Server

STREAMS, DELTAS, AGENT = 20, 500, "function"
SOCKET = "The socket"
CLIENTS = {"Server-sent events": EventsClient, "AI SDK": AISDKClient, "AG-UI": AGUIClient}
WITH_ADAPTER = ("AI SDK", "AG-UI")


async def cpu_over(protocol: str, server: Server, wanted: list[Answer]) -> float:
    if protocol == SOCKET:
        return await cpu_for(server, wanted, AGENT)
    clients = [CLIENTS[protocol](server.port.number, next(server.users), AGENT) for _ in wanted]
    before = server.cpu()
    await ask_all(clients, wanted)
    seconds = server.cpu() - before
    for client in clients:
        await client.close()
    return seconds


async def run(lab: Lab, report: Report) -> None:
    costs: dict[tuple[str, str], list[float]] = defaultdict(list)
    with lab.servers(OURS, ADAPTERS) as [ours, adapters]:
        cases = [(protocol, ours) for protocol in (SOCKET, *CLIENTS)] + [(name, adapters) for name in WITH_ADAPTER]
        for protocol, server in cases:
            await cpu_over(protocol, server, answers(10, rate=2000))  # Warms it up.
        for protocol, server in lab.interleaved(cases):
            seconds = await cpu_over(protocol, server, answers(STREAMS, DELTAS))
            costs[protocol, server.name].append(seconds / STREAMS / DELTAS * 1e6)
    rows = [(SOCKET, spread(costs[SOCKET, OURS], 0), "", "", "")]
    for protocol in CLIENTS:
        own, theirs = costs[protocol, OURS], costs.get((protocol, ADAPTERS))
        over_socket = ratios(own, costs[SOCKET, OURS])
        report.targets.append(Target(f"CPU per delta, {protocol}, over the socket's", over_socket, 1.2))
        if theirs:
            report.targets.append(Target(f"CPU per delta, {protocol}, over Pydantic AI's", ratios(own, theirs), 1))
        against = (spread(theirs, 0), spread(ratios(own, theirs))) if theirs else ("", "")
        rows.append((protocol, spread(own, 0), spread(over_socket), *against))
    header = ("Protocol", "µs per delta", "Over the socket's", "The adapter's µs", "Over the adapter's")
    report.table("Other protocols", header, rows)
