"""Measures chat_scopes against Chainlit on loopback, and prints Markdown tables. Linux only."""

import argparse
import asyncio
import gc
import os
import platform
import resource
import signal
import sqlite3
import sys
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import uvloop

from benchmarks import plot
from benchmarks.report import Report
from benchmarks.servers import ROOT, Lab

PARTS = (
    "cpu",
    "protocols",
    "latency",
    "capacity",
    "idle",
    "scaling",
    "members",
    "storage",
    "search",
    "overview",
    "data",
    "costly",
    "files",
    "cluster",
    "wsgi",
    "fairness",
    "greed",
    "runaway",
    "upkeep",
)
PATIENCE_SECONDS = 1200  # for one round of one part


def machine() -> str:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].partition(": ")[2] if models else platform.machine()
    packages = ", ".join(f"{name} {version(name)}" for name in ("Django", "uvicorn", "daphne", "pydantic-ai-slim"))
    cores = len(os.sched_getaffinity(0))
    return (
        f"{cores} cores ({processor}), Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {packages}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="how often each figure is measured (default: 3)")
    parser.add_argument("--plot", type=Path, default=ROOT / "build/performance.svg", help="where to draw the plot")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {', '.join(unknown)}: choose from {', '.join(PARTS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("CPU time and memory are read as only Linux offers them")

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.disable()  # A pause in the clients would be booked to the server.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding stops the servers.
    print(f"{machine()}. Rounds: {options.rounds}. Load average at the start: {os.getloadavg()[0]:.1f}.\n", flush=True)
    report = Report()
    with tempfile.TemporaryDirectory(prefix="chat-scopes-bench-") as folder:
        lab = Lab(Path(folder), options.rounds)
        for name in options.parts or PARTS:
            start = time.monotonic()
            part = import_module(f"benchmarks.parts.{name}").run(lab, report)
            uvloop.run(asyncio.wait_for(part, PATIENCE_SECONDS * options.rounds))
            gc.collect()
            print(f"({name} took {time.monotonic() - start:.0f} s)\n", file=sys.stderr)
    if report.targets:
        report.summary()
        plot.draw(report.targets, options.plot)
        print(f"The plot is in {options.plot}", file=sys.stderr)


main()
