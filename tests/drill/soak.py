"""What the processes hold after each round of a drill with no faults. None of it may grow with the turns."""

import os
from pathlib import Path

# The first turns start the pools' threads and fill the caches.
WARM_UP_TURNS = 1500
ALLOWED_GROWTH = {"MB": 15, "thousand blocks": 100, "threads": 4, "descriptors": 20, "connections": 10}


class Soak:
    def __init__(self, world):
        self.world, self.warm = world, None

    def measure(self, person, report):
        blocks = sum(person.lever("allocated_blocks", server=web) for web in self.world.webs)
        processes = [Path(f"/proc/{process.pid}") for process in self.world.site.processes]
        site, page = self.world.site, os.sysconf("SC_PAGE_SIZE")
        held = {
            "MB": sum(int((process / "statm").read_text().split()[1]) for process in processes) * page >> 20,
            "thousand blocks": blocks // 1000,
            "threads": sum(len(list((process / "task").iterdir())) for process in processes),
            "descriptors": sum(len(list((process / "fd").iterdir())) for process in processes),
            "connections": site.database.connections(site.database_name) if site.database else 0,
        }
        if report.counts["turns"] >= WARM_UP_TURNS:
            self.warm = self.warm or held
            for name, growth in ALLOWED_GROWTH.items():
                if held[name] > self.warm[name] + growth:
                    report.violation("growth", f"from {self.warm[name]} to {held[name]} {name}")
        return ", ".join(f"{number} {name}" for name, number in held.items())
