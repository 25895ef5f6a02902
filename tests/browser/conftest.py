"""Every test here runs on plain HTTP under `default-src 'self'`, through a proxy, and fails on any script error,
policy violation or request to another site."""

from collections import defaultdict

import pytest
from playwright.sync_api import expect

from tests.browser.driver import HOST, RECORDER, SITE, Chat, chromium, sign_in
from tests.browser.proxy import Proxy
from tests.js.size import ESBUILD
from tests.support.script import Call
from tests.support.site import Site
from tests.support.waiting import PATIENCE

# A spinner would be drawn sixty times a second, with no graphics card. The demo's tests and Firefox's have the motion.
USUAL = {
    "viewport": {"width": 1100, "height": 700},
    "timezone_id": "UTC",
    "locale": "en-US",
    "reduced_motion": "reduce",
}


# Playwright keeps an event loop on this thread, which must be gone before other folders' tests use the ORM.
@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def site(tmp_path_factory, provider):
    with Site(tmp_path_factory.mktemp("browser"), provider, **SITE) as site:
        yield site


@pytest.fixture(scope="package")
def server(site):
    return site.server()


@pytest.fixture(scope="package")
def asset_caches():
    """By server. Every test has a new profile, and the shipped files through Django would cost more than most tests."""
    return defaultdict(dict)


@pytest.fixture
def proxy(server, asset_caches):
    with Proxy(server.port, asset_caches[server]) as proxy:
        yield proxy


@pytest.fixture
def joined():
    """Whether pages get the scripts as one file (`host/joined.py`). A test of how they load overrides it."""
    return ESBUILD.exists()


@pytest.fixture
def visit(browser, proxy, alice, joined):
    """Open a path in a browser profile of its own, by default a new chat on the full page."""
    contexts, faults = [], []

    def visit(path=None, *, person=alice, host=HOST, port=proxy.port, clock=False, wait_until="load", **options):
        origin = f"http://{host}:{port}"
        contexts.append(context := browser.new_context(**USUAL | options))
        context.set_default_timeout(PATIENCE * 1000)
        context.add_init_script(RECORDER)
        context.on("weberror", lambda fault: faults.append(fault.error.stack or fault.error.message))
        context.on("request", lambda request: request.url.startswith((origin, "data:")) or faults.append(request.url))
        if clock:
            context.clock.install()
        if joined:
            context.add_cookies([{"name": "joined", "value": "yes", "url": origin}])
        if person:
            sign_in(context, person, origin)
        path = path or f"/chat/?kind=project&scope={person.scopes['project']}"
        return Chat(context.new_page(), origin).go(path, wait_until)

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def chat(visit):
    return visit()


@pytest.fixture
def seed(alice):
    """Store a conversation of so many messages, and return its id."""
    return lambda count: alice.lever("seed", key=alice.scopes["project"], count=count)


@pytest.fixture
def editor(chat, provider):
    """The page of a task that was scheduled through the chat."""
    chat.task_prompt = provider.script("Nothing changed.")
    call = Call("schedule_task", prompt=chat.task_prompt, cron="0 9 * * 1-5", time_zone="Europe/Paris")
    chat.ask(provider.script(call), "awaiting_approval")
    chat.button("Approve").click()
    chat.wait_for("complete")
    chat.page.get_by_role("link", name="Open task").click()
    expect(chat.page.get_by_label("Prompt")).to_have_value(chat.task_prompt)
    return chat
