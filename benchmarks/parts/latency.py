"""Send to first text, with 50 users who each open a conversation at the same moment."""

from collections import defaultdict
from statistics import median

from benchmarks.load import answers, ask_all, warm_up
from benchmarks.report import Report, Target, p95, ratios, spread
from benchmarks.servers import EVERY, OURS, PEER, STORED_PEER, Lab, Server

USERS, BURSTS = 50, 3
DELTAS = 50


async def burst(server: Server, users: int) -> list[float]:
    async with server.clients(users) as clients:
        readings = await ask_all(clients, answers(users, DELTAS if users > 1 else 1), spread=0)
    return [reading.first_text * 1000 for reading in readings]


async def run(lab: Lab, report: Report) -> None:
    alone: dict[str, list[float]] = defaultdict(list)
    together: dict[str, list[float]] = defaultdict(list)
    with lab.servers(*EVERY) as servers:
        await warm_up(servers)
        for server in lab.interleaved(servers):
            alone[server.name].append(median([(await burst(server, 1))[0] for _ in range(9)]))
            together[server.name].append(median([p95(await burst(server, USERS)) for _ in range(BURSTS)]))
    rows = [
        (name, spread(alone[name], 1), spread(together[name], 0), spread(ratios(together[name], together[PEER])))
        for name in EVERY
    ]
    report.table("Send to first text", ("Server", "One user, ms", "50 at once, p95, ms", "Over Chainlit's"), rows)
    for peer, whose, limit in ((PEER, "Chainlit's", 1.5), (STORED_PEER, "Chainlit's with storage", 1)):
        what = f"Send to first text, 50 at once, over {whose}"
        report.targets.append(Target(what, ratios(together[OURS], together[peer]), limit))
