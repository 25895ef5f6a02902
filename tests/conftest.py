"""Fixtures for every test folder. Each starts its program only when a test asks for it."""

import os

import pytest
from django.test import override_settings

# Whatever a developer's shell says, no test sends traces to LangSmith.
os.environ["LANGSMITH_TRACING_V2"] = "false"

pytest.register_assert_rewrite("tests.support")

from tests.support.person import Person  # noqa: E402
from tests.support.provider import Provider  # noqa: E402
from tests.support.services import MariaDB, PostgreSQL, Redis  # noqa: E402
from tests.support.site import Site  # noqa: E402


@pytest.fixture(scope="session")
def django_db_modify_db_settings(tmp_path_factory):
    """Keep the in-process test databases in files: turns run on other threads, with their own connections."""
    from django.conf import settings

    for alias, database in settings.DATABASES.items():
        database.setdefault("TEST", {})["NAME"] = str(tmp_path_factory.mktemp("database") / f"{alias}.sqlite3")


@pytest.fixture(scope="session", autouse=True)
def media_root(tmp_path_factory):
    """Without it, a test that stores a file would put it into the checkout."""
    with override_settings(MEDIA_ROOT=tmp_path_factory.mktemp("media")):
        yield


@pytest.fixture(scope="session")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def local_provider(provider):
    """The provider, serving the site's agents in this process too."""
    from tests.site.workshop.sdk import client

    client.base_url = provider.url
    yield provider
    provider.open_gates()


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
