"""Multiplies what one stream costs up to sizes that were not measured."""

from math import ceil

from benchmarks.report import Report

SIZES = (1_000, 10_000, 100_000)
HEADROOM = 0.7  # the share of its core that a web process may use
# Assumed, not measured: what one PostgreSQL server and one Redis server, which has one main thread, can give.
CEILINGS = {"PostgreSQL connections": 500, "PostgreSQL cores": 16, "WAL, MB a second": 200, "Redis cores": 1}


def estimate(report: Report, per_stream: dict[str, float], connections_per_process: float) -> None:
    def needs(streams: int) -> dict[str, float]:
        processes = ceil(streams * per_stream["web"] / HEADROOM)
        return {
            "Web processes, a core each": processes,
            "PostgreSQL connections": processes * connections_per_process,
            "Queries a second": streams * per_stream["queries"],
            "Rows written a second": streams * per_stream["rows"],
            "WAL, MB a second": streams * per_stream["wal"] / 1e6,
            "PostgreSQL cores": streams * per_stream["postgresql"],
            "Publishes a second": streams * per_stream["publishes"],
            "Redis cores": streams * per_stream["redis"],
        }

    largest = needs(SIZES[-1])
    reached = {name: SIZES[-1] * ceiling / largest[name] for name, ceiling in CEILINGS.items()}
    rows = [
        (
            name,
            *(figure(needs(size)[name]) for size in SIZES),
            f"{CEILINGS[name]}, at {round(reached[name], -2):,.0f} streams" if name in CEILINGS else "",
        )
        for name in largest
    ]
    title = f"Sizing, an estimate: the first bottleneck is {min(reached, key=reached.__getitem__)}"
    report.table(title, ("Concurrent streams", *(f"{size:,}" for size in SIZES), "Assumed ceiling"), rows)


def figure(value: float) -> str:
    """Two significant digits, which is all that an estimate has."""
    return f"{float(f'{value:.2g}'):,.10g}"
