"""URLs, middleware, sessions, static files and routing that the app did not choose."""

import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.hosts.browsing import say, watch_an_answer_stream
from tests.hosts.portal import CHAT, DAPHNE, PREFIX, WRAPPED, Member
from tests.hosts.project import Visitor


def shout(server, prefix=PREFIX):
    with connect(f"ws://127.0.0.1:{server.port}{prefix}/ws/shout/", proxy=None) as socket:
        socket.send("hello")
        return socket.recv(30)


def test_the_checks_pass_with_no_admin(portal):
    assert "no issues (0 silenced)" in portal.run("-m", "django", "check", "--fail-level=WARNING")


def test_the_migrations_do_not_depend_on_the_host(portal):
    assert "No changes" in portal.run("-m", "django", "makemigrations", "chat_scopes", "--check", "--dry-run")


def test_a_host_tests_its_own_agent_with_testcase(portal):
    assert "Found 5 test(s)" in portal.run("-W", "error", "-m", "django", "test", "tests.hosts.awkward.own_tests")


def test_manifest_storage_collects_and_serves(portal, member):
    manifest = json.loads((portal.folder / "collected/staticfiles.json").read_text())["paths"]
    assert member.request("GET", f"/static/{next(iter(manifest.values()))}").status == 200
    assert member.request("GET", f"{CHAT}/").status == 200


def test_the_hosts_own_socket_routes_work_beside_the_chat(member):
    assert shout(member.server) == "HELLO"
    assert member.tab(kind="draft").ask("Hello").startswith("Draft")


@pytest.mark.parametrize("origin", ["https://elsewhere.example", None])
def test_the_origin_check_holds_in_the_hosts_own_routing(member, origin):
    with pytest.raises(InvalidStatus):
        member.tab(kind="draft", headers={"Origin": origin})


def test_signed_out_pages_redirect_while_the_api_and_socket_refuse(portal_server):
    with Visitor(portal_server, PREFIX) as nobody:
        assert nobody.request("GET", f"{CHAT}/").headers["Location"].startswith(f"{PREFIX}/de/join/")
        for route in ("session", "wiki/scopes"):
            assert nobody.request("GET", f"{CHAT}/api/{route}/").status in (401, 403)
        assert nobody.tab(kind="wiki").close_code() == 4401


def test_the_hosts_rest_framework_defaults_change_nothing(member):
    reply = member.api("GET", "wiki/scopes/?version=1")
    assert reply.json.keys() == {"results", "next"}
    assert len(reply.json["results"]) == 2

    tab = member.tab(kind="draft")
    tab.ask("Hello")
    route = f"conversations/{tab.conversation}/"
    assert member.api("PATCH", route, {"title": "Forged"}, headers={"X-CSRFToken": ""}).status == 403
    assert member.api("PATCH", route, {"title": "Renamed"}).json["title"] == "Renamed"


def test_a_signed_cookie_that_was_altered_is_signed_out(member):
    member.cookies["portal_session"] = f"x{member.cookies['portal_session']}"
    assert member.tab(kind="draft").close_code() == 4401


def test_a_rotated_secret_key_keeps_logins_until_its_fallback_goes(portal, member):
    with portal.server(WRAPPED, SECRET_KEYS="second first") as rotated:
        tab = member.tab(rotated, kind="draft")
        assert tab.ask("One") == tab.ask("Two") != ""
    with portal.server(WRAPPED, SECRET_KEYS="second") as finished:
        assert member.tab(finished, kind="draft").close_code() == 4401


@pytest.mark.parametrize(
    ("command", "env", "sent_prefix"),
    [
        (WRAPPED, {}, PREFIX),
        (f"{DAPHNE} tests.hosts.awkward.asgi:wrapped", {"FORCE_SCRIPT_NAME": PREFIX}, PREFIX),
        (f"-m uvicorn --port {{port}} --root-path {PREFIX} tests.hosts.awkward.asgi:wrapped", {}, ""),
    ],
    ids=["daphne root path", "FORCE_SCRIPT_NAME", "uvicorn behind a proxy that strips it"],
)
def test_each_way_to_set_a_url_prefix(portal, command, env, sent_prefix):
    with portal.server(command, **env) as server, Member(server, sent_prefix) as member:
        tab = member.tab(kind="draft")
        for number in range(21):
            tab.ask(f"Message {number}")
        older = member.get(f"conversations/{tab.conversation}/messages/")["next"]
        assert urlsplit(older).path.startswith(f"{PREFIX}{CHAT}/api/")
        # Channels' own router knows only the server's root path.
        assert shout(server, "" if env else sent_prefix) == "HELLO"


def test_the_embedded_chat_and_its_links_work_below_a_prefix_and_a_language(portal, provider, page):
    requests = []
    page.on("response", lambda response: requests.append((urlsplit(response.url).path, response.status)))
    with portal.server(WRAPPED, CSRF_HEADER="HTTP_X_XSRF_TOKEN") as server:
        member = Member(server)
        member.lend_cookies(page)
        page.goto(f"{server.url}{PREFIX}/de/contract/")
        watch_an_answer_stream(page, provider)
        conversation = member.conversations("contract")[0]["conversationId"]

        say(page, provider.script(f"See [this chat](/conversations/{conversation})", again=["A second try"]))
        link = page.get_by_role("link", name="this chat")
        expect(link).to_have_attribute("href", f"{PREFIX}{CHAT}/conversations/{conversation}")
        member.settled(conversation)
        page.goto(server.url + link.get_attribute("href"))
        page.get_by_role("button", name="Erneut versuchen").last.click()  # A POST, so it needs the CSRF token.
        expect(page.get_by_text("A second try").first).to_be_visible()

    strays = [(path, status) for path, status in requests if status >= 300 or not path.startswith(f"{PREFIX}/")]
    assert [stray for stray in strays if stray[0] != "/favicon.ico"] == []
