"""What holds for every event stream, and for the requests that open one."""

import os
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.events import Events
from tests.support.nginx import Nginx
from tests.support.person import Person
from tests.support.transcript import text_of
from tests.support.waiting import eventually


def scope(person):
    return f"project/scopes/{person.scopes['project']}/"


def body(protocol, text, thread="chat"):
    message = {"id": "1", "role": "user"}
    if protocol == "ai-sdk":
        return {"id": thread, "messages": [message | {"parts": [{"type": "text", "text": text}]}]}
    return {"threadId": thread, "runId": "run", "messages": [message | {"content": text}]}


def open_each(stack, person, prompts, **options):
    """A running answer on each kind of stream, read up to its first text."""
    sent = person.api("POST", scope(person) + "messages/", {"content": prompts()}).json
    streams = []
    for route, data, delta in (
        (f"conversations/{sent['conversationId']}/events/?after={sent['after']}", None, "message"),
        (scope(person) + "ai-sdk/", body("ai-sdk", prompts(), "one"), "text-delta"),
        (scope(person) + "ag-ui/", body("ag-ui", prompts(), "two"), "TEXT_MESSAGE_CONTENT"),
    ):
        streams.append(stack.enter_context(Events(person, route, data, **options)))
        streams[-1].until(delta)
    return streams


def test_rest_sends_and_stops_and_the_events_are_the_sockets_frames(alice, bruno, provider):
    tab, gate = alice.tab(), provider.gate()
    tab.ask("Hello")
    tab.wait(lambda: tab.of_type("info"))
    conversation, seen = f"conversations/{tab.conversation}/", len(tab.frames)
    message = {"content": provider.script(gate, "So **far**", provider.gate()), "conversationId": tab.conversation}
    sent, again = (alice.api("POST", scope(alice) + "messages/", message | {"clientId": "a"}) for _ in range(2))
    assert (sent.status, sent.json["repeated"], again.json["repeated"]) == (202, False, True)
    with Events(alice, f"{conversation}events/?after={sent.json['after']}") as stream:
        frames = stream.until("message") + stream.until("message")  # The prompt, and its empty answer.
        tab.wait(lambda: len(tab.messages) == 4)
        gate.open()
        frames += stream.until("stream")
        assert alice.api("POST", conversation + "stop/").json == {"stopped": True}
        frames += stream.until("workflow_complete")
        assert tab.ending() == "stopped"

        def essence(frames):
            return [frame | {"timestamp": 0} for frame in frames if frame["type"] not in ("info", "pong")]

        assert essence(frames) == essence(tab.frames[seen:])
    for method, route in (("GET", "events/"), ("GET", "poll/"), ("POST", "stop/")):
        assert bruno.api(method, conversation + route).status == 404
    with Events(alice, conversation + "events/") as stream:
        assert [frame["type"] for frame in stream.until("history_complete")].count("history_message") == 4
        alice.api("DELETE", conversation)
        assert [frame["type"] for frame in stream] == ["chat_closed"]


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_a_repeated_request_stores_one_prompt_and_each_copy_gets_the_answer(alice, provider, protocol):
    request = body(protocol, provider.script("Only once."))
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: alice.api("POST", f"{scope(alice)}{protocol}/", request), range(6)))
    assert all(b'"delta":"Only once."' in reply.body for reply in replies)
    (found,) = alice.conversations()
    assert [text_of(message) for message in alice.stored(found["conversationId"])][1:] == ["Only once."]


def test_a_bad_body_is_refused_with_its_cause(alice):
    long, answer = "x" * 100_001, {"id": "1", "role": "assistant", "parts": []}
    linked = {"id": "1", "role": "user", "parts": [{"type": "file", "url": "https://example.com/a.txt"}]}
    resume = {"interruptId": "1", "status": "resolved", "payload": {"approved": "yes"}}
    for route, data, status, cause in (
        ("ai-sdk/", b"{", 400, "JSON"),
        ("ai-sdk/", b"\xff", 400, "JSON"),
        ("ai-sdk/", b"[" * 100_000, 400, "nested"),
        ("ai-sdk/", [], 400, "one JSON object"),
        ("ai-sdk/", {"id": "chat", "messages": []}, 400, "messages"),
        ("ai-sdk/", body("ai-sdk", 5), 400, "messages.0.parts.0.text"),
        ("ai-sdk/", body("ai-sdk", " "), 400, "blank"),
        ("ai-sdk/", {"id": "chat", "messages": [answer]}, 400, "neither a prompt"),
        ("ai-sdk/", {"id": "chat", "messages": [linked]}, 400, "base64"),
        ("ai-sdk/", body("ai-sdk", long), 413, "100"),
        ("ai-sdk/", body("ai-sdk", "Hi") | {"context": {"a": long}}, 413, "context"),
        ("ai-sdk/", b" " * 50_000_001, 413, "50000000 bytes"),
        ("ag-ui/", {"messages": []}, 400, "threadId"),
        ("ag-ui/", body("ag-ui", None), 400, "content"),
        ("ag-ui/", body("ag-ui", long), 413, "100"),
        ("ag-ui/", body("ag-ui", "") | {"messages": [], "resume": [resume]}, 400, "true or false"),
        ("messages/", {"content": ""}, 400, "blank"),
        ("messages/", b" " * 2_621_441, 413, "2621440 bytes"),
    ):
        reply = alice.api("POST", scope(alice) + route, data)
        assert (reply.status, cause in reply.json["message"]) == (status, True), (cause, reply.body)
    assert alice.api("POST", scope(alice) + "ai-sdk/", body("ai-sdk", "Hi"), headers={"X-CSRFToken": ""}).status == 403
    assert alice.conversations() == []


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_a_long_history_and_text_that_no_database_holds_are_accepted(alice, protocol):
    request = body(protocol, "a\0b\ud800", thread="\0\ud800" + "x" * 500)
    request["messages"][:0] = body(protocol, "x" * 3_000_000)["messages"]
    assert alice.api("POST", f"{scope(alice)}{protocol}/", request).status == 200
    assert text_of(alice.stored(alice.conversations()[0]["conversationId"])[0]) == "a\ufffdb\ufffd"


def test_an_edit_that_swaps_a_file_for_one_of_the_same_size_is_stored(hindered, provider):
    with Person(hindered) as person:
        prompt = provider.script("Ten.", again=["Nineteen."])
        for content in ("total,10", "total,10", "total,19"):
            request = body("ai-sdk", prompt) | {"messageId": "1"}
            url = f"data:text/csv;base64,{b64encode(content.encode()).decode()}"
            request["messages"][0]["parts"].append({"type": "file", "mediaType": "text/csv", "url": url})
            with Events(person, scope(person) + "ai-sdk/", request) as stream:
                stream.until("finish")
        assert ["total,19" in str(request) for request in provider.requests(prompt)] == [False, True]


def test_streams_pass_nginx_and_gzip_with_a_token(hindered, provider, tmp_path):
    with Person(hindered) as person, Nginx(tmp_path, hindered.port) as nginx, ExitStack() as stack:
        gate, headers = provider.gate(), {"Authorization": f"Token {person.name}", "Accept-Encoding": "gzip"}
        streams = open_each(stack, person, lambda: provider.script("Before", gate), server=nginx, headers=headers)
        gate.open()
        for stream, last in zip(streams, ("workflow_complete", "finish", "RUN_FINISHED"), strict=True):
            assert stream.response.headers["Cache-Control"] == "no-store"
            stream.until(last)


def test_idle_streams_hold_no_thread_and_no_connection(hindered):
    def threads():
        return len(os.listdir(f"/proc/{hindered.pid}/task"))

    def connections():
        return hindered.site.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0]

    with Person(hindered) as person, ExitStack() as stack:
        conversation = person.api("POST", scope(person) + "messages/", {"content": "Hi"}).json["conversationId"]
        person.settled(conversation)
        before = threads(), connections()
        for _ in range(30):
            stack.enter_context(Events(person, f"conversations/{conversation}/events/")).until("history_complete")
        # The app's own pools may have grown meanwhile, by a few.
        eventually(lambda: threads() < before[0] + 10 and connections() < before[1] + 10)


def test_streams_end_with_their_own_login_and_the_turns_go_on(hindered, provider):
    with Person(hindered) as person, Person(hindered) as other, ExitStack() as stack:
        gate = provider.gate()
        leaving = open_each(stack, person, lambda: provider.script("Before", gate, "SECRET"))
        staying = open_each(stack, other, lambda: provider.script("Before", gate, "SECRET"))
        person.lever("logout")
        frames, ai_sdk, ag_ui = map(list, leaving)
        assert "workflow_complete" not in str(frames)
        assert "signed out" in ai_sdk[-1]["errorText"] and "signed out" in ag_ui[-1]["message"]
        gate.open()
        assert "SECRET" in str(staying[1].until("finish"))
        person.csrf = person.lever("login", name=person.name)
        assert all(person.settled(found["conversationId"]) for found in person.conversations())
