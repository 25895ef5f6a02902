"""What a client can make a real server hold."""

import json
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.waiting import eventually


@pytest.fixture(params=["near", "far"], ids=["daphne", "uvicorn"])
def either(request, pairs):
    return getattr(pairs("sqlite"), request.param).start()


@pytest.mark.parametrize(("loads", "large_frames"), [(2000, 0), (500, 10)])
def test_a_socket_that_sends_faster_than_it_is_served_is_closed(either, join, loads, large_frames):
    person = join(either)
    tab = person.tab(kind="notebook")
    tab.ask("x")
    with suppress(ConnectionClosed):
        for _ in range(loads):
            tab.send("load_conversation", conversationId=tab.conversation)
        for _ in range(large_frames):
            tab.send("ping", padding="x" * 1_000_000)
    assert tab.close_code() == 4413
    assert person.tab(kind="notebook").load(tab.conversation).ask("x") == "ok"


def test_a_users_sockets_and_event_streams_share_one_limit(site, join):
    with site.server(chat={"MAX_SOCKETS": 3}) as server:
        person = join(server)
        tabs = [person.tab(kind="notebook") for _ in range(3)]
        assert [tab.ask("x") for tab in tabs] == ["ok"] * 3
        assert person.tab().close_code() == 4429
        stream = person.api("GET", f"conversations/{tabs[0].conversation}/events/")
        assert (stream.status, stream.json["status"]) == (429, "rate_limited") and "3" in stream.json["message"]
        assert join(server).tab(kind="notebook").ask("x") == "ok"

        def opens():
            with suppress(ConnectionClosed):
                return person.tab().sync() == []

        tabs[0].close()
        eventually(opens)


@pytest.mark.parametrize(
    ("body", "content_type", "status", "code"),
    [
        (lambda: b"[" * 200_000, "application/json", 400, "invalid_message"),
        (lambda: json.dumps({"content": "x" * 10_000_000}).encode(), "application/json", 413, "too_large"),
        (lambda: b"x" * 10_000_000, "application/x-www-form-urlencoded", 413, "too_large"),
    ],
)
def test_a_body_that_is_too_deep_or_too_large_gets_json(either, join, body, content_type, status, code):
    person = join(either)
    route = f"project/scopes/{person.scopes['project']}/messages/"
    reply = person.api("POST", route, body(), headers={"Content-Type": content_type})
    assert (reply.status, reply.json["status"]) == (status, code)
