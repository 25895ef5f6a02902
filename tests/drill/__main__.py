import argparse
import signal
import sys

from tests.drill.faults import FAULTS
from tests.drill.run import drill
from tests.drill.world import DATABASES

parser = argparse.ArgumentParser(
    prog="python -m tests.drill",
    description="Run turns on private loopback servers while breaking them, and check what is promised.",
)
parser.add_argument("--runner", choices=["inline", "celery"], default="inline")
parser.add_argument("--database", choices=DATABASES, default="postgresql")
parser.add_argument("--turns", type=int, default=1000, help="go on, in whole rounds, until this many have run")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
parser.add_argument("--gap", type=float, default=3, help="about how many seconds pass between two faults")
parser.add_argument("--soak", action="store_true", help="cause no faults, and check that nothing grows")
parser.add_argument("--without", choices=["fence", "repair"], help="take out a safeguard, to see the drill fail")
parser.add_argument("--logs", help="a folder in which to keep the servers' logs")

signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the servers are stopped too.
report = drill(**vars(parser.parse_args()), progress=lambda line: print(line, flush=True))
print(report)
sys.exit(bool(report.violations))
