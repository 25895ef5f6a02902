"""Fixtures for every test folder. Each starts its program only when a test asks for it."""

import gc
import math
import os
from unittest import mock

import pytest
from django.test import override_settings
from django.urls import get_resolver

# Whatever a developer's shell says, no test sends traces to LangSmith.
os.environ["LANGSMITH_TRACING_V2"] = "false"

pytest.register_assert_rewrite("tests.support")

from tests.support import isolation, preloaded, templates  # noqa: E402
from tests.support.person import Person  # noqa: E402
from tests.support.provider import Provider  # noqa: E402
from tests.support.services import MariaDB, PostgreSQL, Redis  # noqa: E402
from tests.support.site import Site  # noqa: E402

# Folders with long tests start first, so that no process is left with one at the end. The others follow as collected.
LONGEST_FIRST = ["live", "hosts", "drill", "browser", "firefox", "docs", "demo", "upgrade", "frontends"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {f"tests/{folder}": rank for rank, folder in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0].rpartition("/")[0], len(ranks)))


def pytest_collection_finish():
    gc.freeze()  # Each full collection would walk through all the libraries' objects, which takes half a second.


@pytest.hookimpl(wrapper=True)
def pytest_report_teststatus(report):
    """Name a failure when it happens, since its report comes only at the end of the run."""
    category, letter, word = yield
    return category, f"\n{word} {report.nodeid}\n" if report.failed else letter, word


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from tests.support.scheduling import Scheduling  # The version tests run without xdist.

    return Scheduling(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory):
    """Keep the in-process test databases in files: turns run on other threads, with their own connections."""
    from django.conf import settings

    for alias, database in settings.DATABASES.items():
        database.setdefault("TEST", {})["NAME"] = str(tmp_path_factory.mktemp("database") / f"{alias}.sqlite3")
        database["TEST"]["MIGRATE"] = alias == "default"  # The others get their tables from the models, which is quick.


@pytest.fixture(scope="session", autouse=True)
def media_root(tmp_path_factory):
    """Without it, a test that stores a file would put it into the checkout."""
    with override_settings(MEDIA_ROOT=tmp_path_factory.mktemp("media")):
        yield


@pytest.fixture(scope="session", autouse=True)
def url_patterns():
    """Django imports the URLconf at its first use, and would keep whatever that one test had set or registered."""
    return get_resolver().url_patterns


@pytest.fixture(scope="session", autouse=True)
def no_slow_hooks():
    """On a busy machine any hook can be slow, and the warning would fail the tests that read the log."""
    with mock.patch("chat_scopes.policy.hooks.SLOW_SECONDS", math.inf):
        yield


@pytest.fixture(autouse=True)
def isolated():
    with isolation.nothing_remembered(), isolation.own_runtime():
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_starts(tmp_path_factory, request):
    run = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):  # Each of xdist's workers has a folder in that of the run.
        run = run.parent
    with preloaded.enabled(), templates.kept_in(run / "templates"):
        yield


@pytest.fixture(scope="session")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def local_provider(provider):
    """The provider, serving the site's agents in this process too."""
    from tests.site.workshop.sdk import client

    nowhere, client.base_url = client.base_url, provider.url
    yield provider
    provider.open_gates()
    client.base_url = nowhere


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as service:
        yield service


@pytest.fixture(scope="session")
def mariadb():
    with MariaDB() as service:
        yield service


@pytest.fixture(scope="session")
def redis():
    with Redis() as service:
        yield service


@pytest.fixture(scope="session")
def site(tmp_path_factory, provider):
    """SQLite, no channel layer and default limits."""
    with Site(tmp_path_factory.mktemp("site"), provider) as site:
        yield site


@pytest.fixture(scope="session")
def server(site):
    return site.server()


@pytest.fixture
def alice(server, provider):
    start = len(server.log)
    with Person(server) as person:
        yield person
    provider.open_gates()
    print(server.log[start:][-6000:])  # pytest shows it if the test failed.


@pytest.fixture
def bruno(server):
    with Person(server) as person:
        yield person
