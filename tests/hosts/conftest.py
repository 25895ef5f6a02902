import pytest

from tests.hosts.browsing import page  # noqa: F401
from tests.hosts.portal import OWN_ROUTES, Member
from tests.hosts.project import ROOT, Project


@pytest.fixture(scope="session")
def portal(tmp_path_factory, provider):
    project = Project(
        tmp_path_factory.mktemp("portal"),
        provider,
        PYTHONPATH=str(ROOT),
        DJANGO_SETTINGS_MODULE="tests.hosts.awkward.settings",
    )
    project.run("-m", "django", "migrate", "--run-syncdb")
    project.run("-m", "django", "collectstatic", "--no-input")
    return project


@pytest.fixture(scope="module")
def portal_server(portal):
    with portal.server(OWN_ROUTES) as server:
        yield server


@pytest.fixture
def member(portal_server):
    start = len(portal_server.log)
    with Member(portal_server) as member:
        yield member
    assert "Traceback" not in portal_server.log[start:], portal_server.log[start:]
