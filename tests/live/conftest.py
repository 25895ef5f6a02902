"""Two web processes on each supported database. A test that takes `pair` runs once for each."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

import pytest

from tests.support.person import Person
from tests.support.site import Server, Site

LEASE_SECONDS = 5
# No periodic check closes a socket ahead of the frames that a test expects, and a far Stop waits for a slow runner.
UNHURRIED = {
    "SHORTER_TIMERS": {
        "chat_scopes.transports.session_watch.CHECK_SECONDS": 3600,
        "chat_scopes.transports.session_watch.TURN_CHECK_SECONDS": 3600,
        "chat_scopes.service.stopping.GRACE_SECONDS": 20,
    }
}


@dataclass
class Pair:
    site: Site
    near: Server
    far: Server


@pytest.fixture(scope="package")
def pairs(request, tmp_path_factory, provider):
    """SQLite runs with no channel layer, the others with Redis. `near` is daphne and `far` is uvicorn."""

    @cache
    def deploy(name):
        folder, chat = tmp_path_factory.mktemp(name), {"LEASE_SECONDS": LEASE_SECONDS, "MIN_TASK_INTERVAL_SECONDS": 60}
        services = {}
        if name != "sqlite":
            services = {"database": request.getfixturevalue(name), "redis": request.getfixturevalue("redis")}
        site = sites.enter_context(Site(folder, provider, chat=chat, **services))
        return Pair(site, *(site.server(each, settings=UNHURRIED, wait=False) for each in ("daphne", "uvicorn")))

    with ExitStack() as sites:
        yield deploy


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "mariadb"])
def pair(request, pairs):
    pair = pairs(request.param)
    pair.near.start()
    pair.far.start()
    return pair


@pytest.fixture
def join():
    """Make a new person on a server, and close their sockets after the test."""
    with ExitStack() as people:
        yield lambda server, **options: people.enter_context(Person(server, **options))


@pytest.fixture
def carla(pair, join):
    """A person whose requests and sockets go to `pair.near` unless told otherwise."""
    return join(pair.near)


@pytest.fixture(autouse=True)
def well_formed_histories(provider):
    provider.rejected.clear()
    yield
    assert not provider.rejected, "a strict provider turned down a history"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        values = getattr(item, "funcargs", {}).values()
        sites = {getattr(value, "site", value) for value in values if isinstance(value, Pair | Site)}
        for process in (process for site in sites for process in site.processes):
            report.sections.append((process.log_file.name, process.log[-3000:]))
    return report
