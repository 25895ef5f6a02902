"""Each fault holds for the length of its `with` block, and touches only processes that the drill started."""

import time
from contextlib import contextmanager

LEASE_SECONDS = 4


@contextmanager
def down(process, seconds):
    process.stop()
    time.sleep(seconds)
    yield
    process.start()


@contextmanager
def paused(site, process):
    site.pause_between_writes(process)
    time.sleep(LEASE_SECONDS + 2.5)
    yield
    process.resume()


@contextmanager
def read_only(site, seconds):
    """SQLite has no such mode. There, another program holds the write lock."""
    with site.database.read_only() if site.database else site.write_lock():
        time.sleep(seconds)
        yield


FAULTS = {
    "redis": lambda world, chance: down(world.redis, chance.uniform(1, 3)),
    "pause-web": lambda world, chance: paused(world.site, chance.choice(world.webs)),
    "kill-web": lambda world, chance: down(chance.choice(world.webs), 0),
    "database": lambda world, chance: down(world.site.database, chance.uniform(0, 2)),
    "read-only": lambda world, chance: read_only(world.site, chance.uniform(1, 3)),
    "pause-worker": lambda world, chance: paused(world.site, chance.choice(world.workers)),
    "kill-worker": lambda world, chance: down(chance.choice(world.workers), 0),
}
