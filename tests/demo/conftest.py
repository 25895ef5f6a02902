import pytest

from tests.browser.driver import chromium
from tests.demo.desk import new_desk, sign_in


# Playwright keeps an event loop on this thread, which must be gone before other files' tests use the ORM.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def desk(tmp_path_factory, provider):
    return new_desk(tmp_path_factory.mktemp("demo"), provider)


@pytest.fixture(scope="module")
def server(desk):
    """No task fires by itself, as one made for "every minute" would in the middle of a test."""
    with desk.server(CHAT_SCOPES_UPKEEP="false") as server:
        yield server


@pytest.fixture
def alice(server):
    with sign_in(server, "alice") as alice:
        yield alice


@pytest.fixture
def bob(server):
    with sign_in(server, "bob") as bob:
        yield bob
