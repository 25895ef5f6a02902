"""The site of `tests/browser/`, with its strict content security policy. A test fails on any script error."""

import pytest

from tests.browser.driver import HOST, SITE
from tests.firefox.driver import Chat, firefox
from tests.support.site import Site


@pytest.fixture(scope="package")
def browser():
    with firefox() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(tmp_path_factory, provider):
    with Site(tmp_path_factory.mktemp("firefox"), provider, **SITE) as site:
        yield site.server()


@pytest.fixture
def chat(browser, server, alice):
    """A new chat on the full page, in a tab of its own."""
    origin, faults, first_tab = f"http://{HOST}:{server.port}", [], browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.set_window_size(1100, 800)
    handler = browser.script.add_javascript_error_handler(faults.append)
    browser.get(f"{origin}/hostile.css")  # A cookie can be set only from a page of its site.
    for name, value in alice.cookies.items():
        browser.add_cookie({"name": name, "value": value})
    browser.get(f"{origin}/chat/?kind=project&scope={alice.scopes['project']}")
    yield Chat(browser)
    browser.script.remove_javascript_error_handler(handler)
    browser.close()
    browser.switch_to.window(first_tab)
    assert faults == []
