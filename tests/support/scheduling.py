"""How xdist shares the tests out among its processes: a file at a time, except for the tests of each database."""

import re

from xdist.scheduler import LoadFileScheduling

ON_EACH_DATABASE = re.compile(r"tests/live/.*\[.*\b(sqlite|postgresql|mariadb)\b")


class Scheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        """One process runs all the live tests that are repeated for each database, so their servers start once."""
        return "databases" if ON_EACH_DATABASE.match(nodeid) else super()._split_scope(nodeid)
