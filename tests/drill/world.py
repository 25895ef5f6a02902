"""The servers of one drill."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.drill.audit import watch_for_late_writes
from tests.drill.faults import LEASE_SECONDS
from tests.drill.model import Model
from tests.site.settings import INSTALLED_APPS
from tests.support.services import MariaDB, PostgreSQL, Redis
from tests.support.site import Site

DATABASES = {"postgresql": PostgreSQL, "mariadb": MariaDB, "sqlite": None}
MEMBERS = "tests.site.workshop.access.members_of"
TEAM = {"SHARE_WITH": MEMBERS, "HAND_OVER_TO": MEMBERS, "TOOLS": {"publish": {"APPROVERS": MEMBERS}}}
CHAT = {
    "LEASE_SECONDS": LEASE_SECONDS,
    "MAX_MESSAGES_PER_MINUTE": 1000,
    "MAX_MODEL_RETRIES": 2,
    "SCOPES": {"project": {"ATTACHMENTS": True, **TEAM}},
}


@dataclass
class World:
    site: Site
    model: Model
    redis: Redis
    webs: list
    workers: list


@contextmanager
def deployed(runner, database, without, logs):
    with ExitStack() as stack:
        folder = Path(logs or stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        model, redis = stack.enter_context(Model()), stack.enter_context(Redis())
        sabotage = {"INSTALLED_APPS": [*INSTALLED_APPS, "tests.drill.sabotage.Sabotage"], "DRILL_WITHOUT": without}
        site = Site(
            folder,
            model,
            database=DATABASES[database] and stack.enter_context(DATABASES[database]()),
            redis=redis,
            broker=redis if runner == "celery" else None,
            chat=CHAT,
            settings=sabotage if without else None,
        )
        watch_for_late_writes(stack.enter_context(site), database)
        webs = [site.server(program, wait=False) for program in ("daphne", "uvicorn")]
        workers = [site.worker(wait=False) for _ in range(2 if runner == "celery" else 0)]
        for process in site.processes:
            process.start()
        yield World(site, model, redis, webs, workers)
