"""Who may open a socket, and what they may reach."""

import uuid
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from chat_scopes.transports import session_watch
from tests.live.conftest import UNHURRIED
from tests.site.settings import SECRET_KEY
from tests.support.script import Call
from tests.support.transcript import outline, parts_of


def routes(tab):
    """Every route of one conversation, with a body that its owner could send."""
    prompt, answer = tab.messages[:2]
    call = parts_of(answer, "tool")[0]["toolCallId"]
    below = [
        ("GET", "", None),
        ("PATCH", "", {"title": "x"}),
        ("GET", "messages/", None),
        ("GET", "activity/", None),
        ("GET", "export/", None),
        ("GET", "tasks/", None),
        ("POST", "clear/", None),
        ("POST", "retry/", None),
        ("POST", f"approvals/{call}/", {"approved": True}),
        ("POST", f"messages/{prompt['id']}/edit/", {"content": "x"}),
        ("POST", f"messages/{answer['id']}/select/", None),
    ]
    return [(method, f"conversations/{tab.conversation}/{route}", body) for method, route, body in below]


@pytest.fixture
def waiting(alice, provider):
    """Alice's conversation, with a call that awaits her approval."""
    tab = alice.tab().say(provider.script(Call("publish", text="x")), clientId="first")
    assert tab.ending() == "awaiting_approval"
    return tab


def test_a_foreign_or_missing_origin_is_refused(alice, server):
    lookalikes = [f"http://127.0.0.1:{server.port + 1}", f"http://127.0.0.1.example:{server.port}"]
    for origin in [None, "null", "https://other.example", *lookalikes]:
        with pytest.raises(InvalidStatus) as refusal:
            alice.tab(headers={"Origin": origin})
        assert refusal.value.response.status_code == 403, origin


def test_a_trusted_origin_is_let_in(alice):
    assert alice.tab(headers={"Origin": "https://app.trusted.example"}).ask("x") == "ok"


def test_close_codes_tell_why(alice):
    assert alice.tab(headers={"Cookie": None}).close_code() == 4401
    assert alice.tab(headers={"Cookie": "sessionid=unknown"}).close_code() == 4401
    assert alice.tab(kind="unknown").close_code() == 4404


@pytest.mark.parametrize("lever", ["logout", "deactivate", "change_password", "delete_user"])
def test_the_login_is_read_again_at_the_next_frame(alice, provider, lever):
    tab, prompt = alice.tab(), provider.script("Too late.")
    tab.ask("x")
    alice.lever(lever)
    with suppress(ConnectionClosed):
        tab.say(prompt)
    assert tab.close_code() == 4401 and provider.plays(prompt) == 0
    assert alice.api("GET", "session/").status in (401, 403)


def test_idle_sockets_notice_a_logout_and_honour_a_rotated_key(site, alice, bruno):
    assert session_watch.CHECK_SECONDS < 60
    rotated = {"SECRET_KEY": "a new one", "SECRET_KEY_FALLBACKS": [SECRET_KEY]}
    session = f"SELECT * FROM django_session WHERE session_key = '{alice.cookies['sessionid']}'"
    before = site.execute(session)
    with site.server(
        settings=rotated | {"SHORTER_TIMERS": {"chat_scopes.transports.session_watch.CHECK_SECONDS": 0.2}}
    ) as server:
        stays, leaves = alice.tab(server), bruno.tab(server)
        leaves.sync()
        bruno.lever("logout")
        assert leaves.close_code() == 4401
        assert stays.ask("x") == "ok"
    assert site.execute(session) == before != []


def test_signed_out_requests_are_refused_whatever_drf_defaults_say(alice, waiting):
    lists = [("GET", route, None) for route in ("project/scopes/", "sent/?clientId=first", "session/")]
    for method, route, body in routes(waiting) + lists:
        assert alice.api(method, route, body, headers={"Cookie": ""}).status in (401, 403), route


def test_writes_need_the_csrf_token(alice, waiting):
    writes = [route for route in routes(waiting) if route[0] != "GET"]
    deletes = [("DELETE", f"conversations/{waiting.conversation}/{route}", None) for route in ("", "messages/1/")]
    for method, route, body in writes + deletes:
        assert alice.api(method, route, body, headers={"X-CSRFToken": ""}).status == 403, route
    token = {"X-CSRFToken": alice.get("session/")["csrfToken"]}
    assert alice.api("DELETE", f"conversations/{waiting.conversation}/", headers=token).status == 204


def test_a_member_of_the_same_scope_cannot_reach_the_conversation(alice, bruno, waiting):
    project, before = alice.scopes["project"], alice.stored(waiting.conversation)
    assert bruno.tab().refused("message", content="x", scopeId=project)["status"] == "access_denied"
    assert bruno.api("GET", f"project/scopes/{project}/").status == 404
    assert bruno.api("GET", f"project/scopes/{project}/conversations/").status == 404

    bruno.grant("project", project)
    assert bruno.get(f"project/scopes/{project}/conversations/") == {"results": [], "next": None}
    tab = bruno.tab()
    for type in ("message", "load_conversation", "force_unlock"):
        real, invented = (
            tab.refused(type, content="x", scopeId=project, conversationId=conversation)
            for conversation in (waiting.conversation, str(uuid.uuid4()))
        )
        assert real["status"] == invented["status"] == "access_denied" and real["message"] == invented["message"]
    for method, route, body in [*routes(waiting), ("DELETE", f"conversations/{waiting.conversation}/", None)]:
        assert bruno.api(method, route, body).status == 404, route
    assert alice.stored(waiting.conversation) == before and alice.entries() == []


def test_a_conversation_of_another_scope_is_denied(alice, waiting):
    other = alice.lever("add_project", name="Another")
    for kind, key in [("project", other), ("notebook", alice.scopes["notebook"])]:
        tab = alice.tab(kind=kind)
        for type in ("message", "load_conversation"):
            refusal = tab.refused(type, content="x", scopeId=key, conversationId=waiting.conversation)
            assert refusal["status"] == "access_denied"
        assert tab.refused("message", content="x", scopeId=key, clientId="first")["status"] == "access_denied"
        assert not tab.messages


def test_lost_access_closes_everything_but_deleting(alice, waiting):
    alice.revoke()
    assert waiting.refused("message", content="x")["status"] == "access_denied"
    assert waiting.refused("message", content="x", clientId="first")["status"] == "access_denied"
    assert waiting.refused("load_conversation", conversationId=waiting.conversation)["status"] == "access_denied"
    for method, route, body in [*routes(waiting), ("GET", "sent/?clientId=first", None)]:
        assert alice.api(method, route, body).status == 404, route
    assert alice.get("project/scopes/")["results"] == [] and alice.entries() == []
    assert alice.api("DELETE", f"conversations/{waiting.conversation}/").status == 204


@pytest.fixture(scope="module")
def unhurried(site):
    """Any other server would close the socket within seconds of the loss, which may be before the turn's end."""
    with site.server(settings=UNHURRIED) as server:
        yield server


def test_lost_access_lets_the_turn_finish_and_holds_the_queue(alice, unhurried, provider):
    gate, queued = provider.gate(), provider.script("Later.")
    tab = alice.tab(unhurried).say(provider.script("Begun", gate, " and ended."))
    tab.wait_for_text("Begun")
    tab.say(queued).wait(lambda: len(tab.messages) == 3)
    alice.revoke()
    gate.open()
    assert tab.ending() == "completed" and tab.text == "Begun and ended."
    assert tab.refused("message", content="x")["status"] == "access_denied"
    alice.grant()
    assert outline(alice.stored(tab.conversation))[2:] == [("user", "queued", queued)]
    assert provider.plays(queued) == 0
    assert alice.post(tab.conversation, "retry").status == 202
    assert outline(alice.settled(tab.conversation))[-1] == ("assistant", "complete", "Later.")


def test_stopping_needs_only_ownership(alice, unhurried, provider):
    tab = alice.tab(unhurried).say(provider.script("Begun", provider.gate()))
    tab.wait_for_text("Begun")
    alice.revoke()
    alice.tab(unhurried).stop(conversationId=tab.conversation).expect("unlocked")
    assert tab.ending() == "stopped"


def test_a_permission_that_is_taken_away_holds_on_an_open_socket(alice, bruno):
    bruno.lever("permit", codename="view_topic", allowed=True)
    tab = bruno.tab(kind="topic")
    tab.ask("x", scopeId=alice.scopes["topic"])
    bruno.lever("permit", codename="view_topic", allowed=False)
    assert tab.refused("message", content="x")["status"] == "access_denied"
