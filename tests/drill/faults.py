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
def paused(process):
    process.pause()
    time.sleep(LEASE_SECONDS + 2.5)
    yield
    process.resume()


FAULTS = {
    "redis": lambda world, chance: down(world.redis, chance.uniform(1, 3)),
    "pause-web": lambda world, chance: paused(chance.choice(world.webs)),
    "kill-web": lambda world, chance: down(chance.choice(world.webs), 0),
    "database": lambda world, chance: down(world.site.database, chance.uniform(0, 2)),
    "pause-worker": lambda world, chance: paused(chance.choice(world.workers)),
    "kill-worker": lambda world, chance: down(chance.choice(world.workers), 0),
}
