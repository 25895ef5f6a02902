"""`service.query` beside the same question written with the ORM, on PostgreSQL, and beside another's endless query."""

import json
import subprocess
import sys

from benchmarks.report import Report, Target, ratios, spread
from benchmarks.servers import Lab
from tests.support.services import PostgreSQL

SIZES = (100_000, 1_000_000)
QUESTIONS = {"total": "A total", "months": "Totals by month", "lookup": "A lookup by key"}


async def run(lab: Lab, report: Report) -> None:
    with PostgreSQL() as postgresql:
        results = {size: measure(lab, postgresql, size) for size in SIZES}
    rows, beside = [], []
    for size, found in results.items():
        for name, title in QUESTIONS.items():
            ours, theirs = found[f"{name} sql"], found[f"{name} orm"]
            rows.append((title, f"{size:,}", spread(ours, 1), spread(theirs, 1), spread(ratios(ours, theirs))))
        totals = ratios(found["total sql"], found["total orm"])
        added = [ours - theirs for ours, theirs in zip(found["lookup sql"], found["lookup orm"], strict=True)]
        report.targets.append(Target(f"A total of {size:,} rows, over the ORM's", totals, 1.5))
        report.targets.append(Target(f"A lookup among {size:,} rows, ms more than the ORM's", added, 10))
        beside.append((f"{size:,}", spread(found["stopped"], 0), spread(ratios(found["beside"], found["lookup sql"]))))
    report.table("Queries of the site's data", ("Question", "Rows", "SQL, ms", "ORM, ms", "Ratio"), rows)
    report.table("An endless query, limited to 2 s", ("Rows", "Stopped after, ms", "Another's lookup, times"), beside)


def measure(lab: Lab, postgresql: PostgreSQL, size: int) -> dict[str, list[float]]:
    site = {
        "DJANGO_SETTINGS_MODULE": "benchmarks.apps.data_settings",
        "BENCH_DATABASE": json.dumps(postgresql.create()),
    }
    command = [sys.executable, "-m", "benchmarks.apps.data_queries", str(size), str(lab.rounds)]
    return json.loads(subprocess.run(command, env=lab.env | site, check=True, stdout=subprocess.PIPE).stdout)
