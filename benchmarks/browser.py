"""The element's four figures, from Chromium against a real server. Run it as `python -m benchmarks.browser`."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

from playwright.sync_api import Browser, BrowserContext

from tests.browser.driver import HOST, SITE, Chat, chromium, sign_in
from tests.browser.proxy import Proxy
from tests.js.size import BUDGET, minified, served
from tests.support.person import Person
from tests.support.provider import Provider
from tests.support.script import Pause
from tests.support.site import Site

SENTENCE = "Step {n} reads the **queue**, checks `limit_{n}` and stores the result for the next worker. "
CODE_LINE = "    total_{n} = compute(rows[{n}], limit=100)  # step {n}\n"
SECTION = (
    f"## Part {{n}}\n\n{SENTENCE * 4}\n\n```python\ndef part_{{n}}(rows):\n{CODE_LINE * 12}```\n\n"
    + "| Name | Count | Note |\n|---|--:|---|\n"
    + "| row {n} | 1,024 | a *short* note |\n" * 10
    + "\n"
)
SHAPES = {
    "prose": ("", SENTENCE * 4 + "\n\n"),
    "one list": ("", f"- {SENTENCE}\n"),
    "one code block": ("```python\n", CODE_LINE),
}
DELTA_CHARACTERS, DELTA_SECONDS = 50, 0.01

# Waiting from outside would poll the page, and that work would count as the page's own.
ENDED = "new Promise((done) => addEventListener('scoped-chat:turn-ended', () => setTimeout(done, 500)))"
OPENED = """window.opened = new Promise((done) => {
  const shown = () => document.querySelector("scoped-chat")?.shadowRoot?.querySelector("article")?.offsetHeight;
  const check = () => (shown() ? done(performance.now()) : requestAnimationFrame(check));
  check();
})"""


def text(opening: str, unit: str, size: int) -> str:
    return (opening + "".join(unit.format(n=n) for n in range(size // len(unit) * 2 + 1)))[:size]


class Bench:
    def __init__(self, browser: Browser, provider: Provider, person: Person, proxy: Proxy) -> None:
        self.browser, self.provider, self.person, self.proxy = browser, provider, person, proxy
        self.origin = f"http://{HOST}:{proxy.port}"

    @contextmanager
    def profile(self) -> Iterator[BrowserContext]:
        with self.browser.new_context(viewport={"width": 1280, "height": 800}) as context:
            sign_in(context, self.person, self.origin)
            yield context

    def prompt(self, answer: str) -> str:
        deltas = (answer[start : start + DELTA_CHARACTERS] for start in range(0, len(answer), DELTA_CHARACTERS))
        return self.provider.script(*(step for delta in deltas for step in (delta, Pause(DELTA_SECONDS))))

    def longest_task(self, answer: str) -> tuple[float, float]:
        """In milliseconds, by the clock and by the thread's CPU time, from the prompt to the stored answer."""
        with self.profile() as context:
            chat = Chat(context.new_page(), self.origin)
            chat.go(f"/chat/?kind=notebook&scope={self.person.scopes['notebook']}")
            chat.field.fill(self.prompt(answer))
            self.browser.start_tracing(page=chat.page, categories=["disabled-by-default-devtools.timeline"])
            chat.page.keyboard.press("Enter")
            chat.page.evaluate(ENDED)
            events = json.loads(self.browser.stop_tracing())["traceEvents"]
            chat.wait_for("complete")
        main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
        tasks = [e for e in events if e["name"] == "RunTask" and (e["pid"], e["tid"]) in main]
        return max(e.get("dur", 0) for e in tasks) / 1000, max(e.get("tdur", 0) for e in tasks) / 1000

    def opening(self, context: BrowserContext, conversation: str) -> tuple[float, int]:
        """Milliseconds from navigation to the first drawn message, and the bytes received."""
        with context.new_page() as page:
            page.add_init_script(OPENED)
            before = self.proxy.received
            page.goto(f"{self.origin}/chat/conversations/{conversation}")
            elapsed = page.evaluate("opened")
            page.locator("[aria-current]").wait_for()
            return elapsed, self.proxy.received - before

    def socket_bytes(self, answer: str) -> int:
        tab = self.person.tab(kind="notebook")
        assert tab.say(self.prompt(answer)).ending(timeout=120) == "completed"
        tab.close()
        return tab.received


def row(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def tasks(bench: Bench, rounds: int) -> None:
    clock, cpu = zip(*(bench.longest_task(text("", SECTION, 100_000)) for _ in range(rounds)), strict=True)
    figure = f"{median(clock):.0f} ms (worst round {max(clock):.0f} ms; {median(cpu):.0f} ms of CPU)"
    row("Longest main-thread task, 100 KB with code and tables", figure, "50 ms")


def opening(bench: Bench, rounds: int) -> None:
    person = bench.person
    conversations = [person.lever("seed", key=person.scopes["project"], count=count) for count in (40, 10_000)]
    with bench.profile() as context:
        # The first pair fills the browser's cache and is left out.
        pairs = [[bench.opening(context, each) for each in conversations] for _ in range(1 + rounds * 5)][1:]
    for index, (what, unit) in enumerate([("time", "ms"), ("bytes", "bytes")]):
        short, long = (median(pair[side][index] for pair in pairs) for side in (0, 1))
        figure = f"{long / short:.2f} times ({long:,.0f} and {short:,.0f} {unit})"
        row(f"Opening 10,000 messages against 40: {what}", figure, "1.2 times")


def traffic(bench: Bench, rounds: int) -> None:
    for name, shape in SHAPES.items():
        pairs = [[bench.socket_bytes(text(*shape, size)) for size in (10_000, 100_000)] for _ in range(rounds)]
        short, long = (median(side) for side in zip(*pairs, strict=True))
        figure = f"{long / short:.1f} times ({long / 1000:,.0f} and {short / 1000:,.0f} KB)"
        row(f"Socket bytes, 100 KB against 10 KB: {name}", figure, "11 times")


def size(bench: Bench, rounds: int) -> None:
    figure = f"{minified() / 1000:.1f} KB ({served() / 1000:.1f} KB as served, without minifying)"
    row("First view's JavaScript and CSS, each file minified by esbuild and gzipped", figure, f"{BUDGET // 1000} KB")


PARTS: dict[str, Callable[[Bench, int], None]] = {part.__name__: part for part in (tasks, opening, traffic, size)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder, Provider() as provider, Site(folder, provider, **SITE) as site:
        server = site.server()
        with chromium() as browser, Proxy(server.port) as proxy, Person(server) as person:
            print(f"Chromium {browser.version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
            print("| What | Measured | At most |\n|---|---|---|")
            for name in options.parts or PARTS:
                PARTS[name](Bench(browser, provider, person, proxy), options.rounds)


if __name__ == "__main__":
    main()
