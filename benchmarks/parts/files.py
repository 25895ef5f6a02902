"""What files cost: memory for an upload, others' wait while one is read, growth with size, and loading a chat."""

import asyncio
import json
import re
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks import samples
from benchmarks.answers import Answer
from benchmarks.apps.seed import GROUP, session_key
from benchmarks.browser import OPENED
from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import DAPHNE, OURS, Lab, Server
from tests.browser.driver import chromium

MEGABYTE = 2**20
UPLOAD_BYTES = 20 * MEGABYTE
GROWTHS = {"PDF pages": (samples.pdf, 300), "Excel rows": (samples.workbook, 5000), "CSV rows": (samples.csv, 20_000)}
IMAGES = 20
POLL_SECONDS = 0.005
REPEATS = 7
CSRF, BOUNDARY = uuid4().hex, uuid4().hex
RAW = {"Content-Type": "application/octet-stream", "Content-Disposition": "attachment; filename=sample"}
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def post_file(server: Server, data: bytes, user: int, as_form: bool) -> str:
    """The element sends a file as the whole body. Other clients may send a form."""
    opening = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="sample"\r\n\r\n'
    body = b"".join([opening.encode(), data, f"\r\n--{BOUNDARY}--\r\n".encode()]) if as_form else data
    login = {"Cookie": f"sessionid={session_key(user)}; csrftoken={CSRF}", "X-CSRFToken": CSRF}
    with closing(HTTPConnection("127.0.0.1", server.port.number, timeout=60)) as http:
        http.request("POST", f"/chat/api/generator/scopes/{GROUP}/files/", body, (FORM if as_form else RAW) | login)
        response = http.getresponse()
        if response.status != 201:
            raise RuntimeError(f"The upload was refused: {response.read()!r}")
        return json.load(response)["id"]


def upload(server: Server, data: bytes, user: int | None = None, *, as_form: bool = False) -> asyncio.Task[str]:
    """Start an upload, whose result is the file's id."""
    return asyncio.create_task(asyncio.to_thread(post_file, server, data, user or next(server.users), as_form))


def peak_memory(pid: int | str) -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def readers_peak(server: Server) -> int:
    """The most memory that the server's child process has held, if it has one now."""
    with suppress(OSError):  # It may end at any moment.
        for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
            for pid in children.read_text().split():
                if b"readers" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return peak_memory(pid)
    return 0


async def memory(lab: Lab, report: Report) -> None:
    """Each upload gets a new server, since one that has grown would reuse its memory."""
    data = samples.log(UPLOAD_BYTES)
    rises, readers, delays = defaultdict(list), defaultdict(list), defaultdict(list)
    for case in lab.interleaved([(OURS, False), (DAPHNE, False), (DAPHNE, True)]):
        name, as_form = case
        with lab.servers(name, BENCH_UNPACED="1") as [server]:
            await upload(server, b"A first upload loads the code.")
            reset_peak(server.pid)
            before, reader = server.memory(), 0
            task = asyncio.create_task(longest_ping(server, [data], as_form=as_form))
            while not task.done():
                reader = max(reader, readers_peak(server))
                await asyncio.sleep(POLL_SECONDS)
            delays[case].append(await task)
            rises[case].append((peak_memory(server.pid) - before) / UPLOAD_BYTES)
            readers[case].append(reader / MEGABYTE)
    rows = [
        (f"{case[0]}, as a form" if case[1] else case[0], spread(rises[case]), spread(delays[case], 0), spread(each, 0))
        for case, each in readers.items()
    ]
    columns = ("Server", "Rise of its peak memory, over the file", "Longest ping, ms", "The reader's process, MB")
    report.table("A 20 MB log", columns, rows)
    worst = max(rises[OURS, False], rises[DAPHNE, False], key=median)
    report.targets.append(Target("Server memory for a 20 MB upload, over its size", worst, 3))


async def longest_ping(server: Server, files: list[bytes], *, as_form: bool = False) -> float:
    async with server.clients(1) as [bystander]:
        uploads, delays = asyncio.gather(*(upload(server, data, as_form=as_form) for data in files)), []
        while not uploads.done():
            delays.append(await bystander.ping())
            await asyncio.sleep(POLL_SECONDS)
        await uploads
    return max(delays) * 1000


async def pings(lab: Lab, report: Report, servers: list[Server]) -> None:
    files, delays = [samples.pdf(300), samples.photo(4000, 3000)], defaultdict(list)
    for server in lab.interleaved(servers):
        delays[server.name].append(await longest_ping(server, files))
    rows = [(name, spread(values, 0)) for name, values in delays.items()]
    report.table("While a 300-page PDF and a 12-megapixel photo are read", ("Server", "Longest ping, ms"), rows)
    worst = max(delays.values(), key=median)
    report.targets.append(Target("Longest ping while files are read, ms", worst, 100, digits=0))


async def growth(lab: Lab, report: Report, server: Server) -> None:
    rows, growths = [], []
    for what, (make, count) in GROWTHS.items():
        files, times = [make(count), make(10 * count)], ([], [])
        for side in lab.interleaved([0, 1]):
            start = time.monotonic()
            await upload(server, files[side])
            times[side].append((time.monotonic() - start) * 1000)
        growths.append(ratios(times[1], times[0]))
        rows.append(
            (f"{count:,} to {10 * count:,} {what}", *(spread(each, 0) for each in times), spread(growths[-1], 1))
        )
    report.table("Time to upload and read", ("From, to", "Before, ms", "After, ms", "Ratio"), rows)
    report.targets.append(Target("Time for ten times the pages or rows", max(growths, key=median), 11, digits=1))


async def conversation_with(server: Server, user: int, image: bytes | None) -> str:
    """Make a conversation of `IMAGES` prompts, each with this image, and return its id."""
    async with server.clients(1, user=user) as [client]:
        for _ in range(IMAGES):
            files = [await upload(server, image, user)] if image else []
            await client.send(type="message", content=Answer(deltas=5).prompt(), clientId=uuid4().hex, files=files)
            await client.until("workflow_complete")
    return server.get("/chat/api/conversations/", user)["results"][0]["conversationId"]


async def replay_time(server: Server, user: int, conversation: str) -> float:
    async with server.clients(1, user=user) as [client]:
        start = time.monotonic()
        await client.load(conversation)
        return (time.monotonic() - start) * 1000


def opening_times(lab: Lab, server: Server, conversations: dict[int, str]) -> list[list[float]]:
    """For each conversation, each round's median time from navigation to the first drawn message."""
    origin, times = f"http://127.0.0.1:{server.port.number}", defaultdict(list)
    with chromium() as browser, browser.new_context() as context:
        context.add_init_script(OPENED)
        for user, conversation in [*conversations.items()] * (1 + lab.rounds * REPEATS):
            context.add_cookies([{"name": "sessionid", "value": session_key(user), "url": origin}])
            with context.new_page() as page:
                page.goto(f"{origin}/chat/conversations/{conversation}")
                times[user].append(page.evaluate("opened"))
                page.wait_for_load_state("networkidle")  # Images still on their way would slow the next page.
    return [by_round(each[1:]) for each in times.values()]  # The first visit fills the browser's cache.


def by_round(times: list[float]) -> list[float]:
    return [median(times[start : start + REPEATS]) for start in range(0, len(times), REPEATS)]


async def loading(lab: Lab, report: Report, server: Server) -> None:
    images = {next(server.users): None, next(server.users): samples.photo(1600, 1200)}
    conversations = {user: await conversation_with(server, user, image) for user, image in images.items()}
    replays = defaultdict(list)
    for user, conversation in [*conversations.items()] * (lab.rounds * REPEATS):
        replays[user].append(await replay_time(server, user, conversation))
    results = {
        "The socket's replay": [by_round(each) for each in replays.values()],
        "Chromium, to the first drawn message": await asyncio.to_thread(opening_times, lab, server, conversations),
    }
    slowdowns = {what: ratios(pictured, plain) for what, (plain, pictured) in results.items()}
    rows = [(what, *(spread(each, 1) for each in results[what]), spread(slowdowns[what])) for what in results]
    report.table("Loading 40 messages", ("What", "No images, ms", f"{IMAGES} images, ms", "Ratio"), rows)
    report.targets.append(Target("Loading a chat with 20 images, over none", max(slowdowns.values(), key=median), 1.2))


async def run(lab: Lab, report: Report) -> None:
    await memory(lab, report)
    with lab.servers(OURS, DAPHNE, BENCH_UNPACED="1") as servers:
        for server in servers:
            await longest_ping(server, [b"A first upload loads the code."])
        await pings(lab, report, servers)
        await growth(lab, report, servers[0])
        await loading(lab, report, servers[0])
