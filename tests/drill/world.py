"""The servers of one drill."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.drill.audit import watch_for_late_writes
from tests.drill.faults import LEASE_SECONDS
from tests.drill.model import Model
from tests.site.settings import INSTALLED_APPS
from tests.support.services import MariaDB, PostgreSQL, Redis
from tests.support.site import ROOT, Server, Site

DATABASES = {"postgresql": PostgreSQL, "mariadb": MariaDB, "sqlite": None}
FIRST_RELEASE = "6934839"
FOR_ANY_RELEASE = {"LEASE_SECONDS": LEASE_SECONDS, "MAX_MESSAGES_PER_MINUTE": 1000}
FOR_THIS_RELEASE = {"MAX_MODEL_RETRIES": 2, "SCOPES": {"project": {"ATTACHMENTS": True}}}


@dataclass
class World:
    site: Site
    model: Model
    redis: Redis
    webs: list
    workers: list
    rolling: bool  # The second of `webs` runs the first release, so only its features are used.


@contextmanager
def deployed(runner, database, rolling, without, logs):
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
            chat=FOR_ANY_RELEASE,
            settings=sabotage if without else None,
        )
        watch_for_late_writes(stack.enter_context(site), database)
        webs = [site.server("daphne", chat=FOR_THIS_RELEASE, wait=False)]
        webs.append(first_release(site) if rolling else site.server("uvicorn", chat=FOR_THIS_RELEASE, wait=False))
        workers = [site.worker(chat=FOR_THIS_RELEASE, wait=False) for _ in range(2 if runner == "celery" else 0)]
        for process in site.processes:
            process.start()
        yield World(site, model, redis, webs, workers, rolling)


def first_release(site):
    """That commit's package and test site, on the database that today's code has migrated."""
    code = site.folder / FIRST_RELEASE
    code.mkdir()
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    options = site.options()
    options["env"]["PYTHONPATH"] = str(code)
    return site.adopt(Server("uvicorn", (), site.next_log(FIRST_RELEASE), **options), wait=False)
