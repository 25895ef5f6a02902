"""What one socket sends and gets."""

import time
import uuid

import pytest

from tests.support.script import Call, Emit, Think
from tests.support.transcript import essence, outline, parts_of
from tests.support.waiting import eventually


@pytest.mark.parametrize("kind", ["project", "notebook", "topic"])
def test_a_turn_opens_streams_and_ends(alice, provider, kind):
    first, second = provider.gate(), provider.gate()
    prompt = provider.script("One", first, " *two*", second)
    tab = alice.tab(kind=kind).say(prompt, clientId="first")
    opening = tab.read()
    assert (opening["type"], opening["scopeId"]) == ("connected", alice.scopes[kind])
    assert uuid.UUID(opening["conversationId"])
    tab.wait_for_text("One")
    first.open()
    assert tab.read_until(lambda frame: frame.get("content"))["content"] == " *two*"
    tab.wait(lambda: "<em>two</em>" in "".join(tab.answer["parts"][0].get("blocks", [])))
    second.open()
    final = tab.expect("message_complete")["data"]
    assert tab.ending() == "completed"

    stored = alice.stored(tab.conversation)
    assert essence(tab.messages) == stored and stored[1] == final
    assert outline(stored) == [("user", "complete", prompt), ("assistant", "complete", "One *two*")]
    assert [message["workflowId"] for message in stored] == [opening["workflowId"]] * 2
    assert [message["clientId"] for message in stored] == ["first", None]
    assert final["parts"][0]["html"].strip() == "<p>One <em>two</em></p>"
    assert abs(final["createdAt"] / 1000 - time.time()) < 600


def test_text_tools_and_sources_are_parts_in_order(alice, provider):
    gate = provider.gate()
    steps = [Think("PRIVATE-REASONING"), "Before.", Call("record", text="x", gate=gate), None]
    steps += [Call("cite", url="https://example.com/a", title="A", provenance="search"), "After."]
    prompt = provider.script(*steps)
    tab = alice.tab().say(prompt)
    tab.wait(lambda: parts_of(tab.answer, "tool"))
    assert parts_of(tab.answer, "tool")[0]["state"] == "running"
    gate.open()
    assert tab.ending() == "completed"

    assert [part["type"] for part in tab.answer["parts"]] == ["text", "tool", "tool", "source", "text"]
    _, record, cite, source, _ = tab.answer["parts"]
    assert (record["name"], record["state"], record["output"]) == ("record", "done", "recorded x")
    assert record["input"] == {"text": "x", "gate": gate.name}
    assert record["toolCallId"] != cite["toolCallId"] and record["jobId"] != cite["jobId"]
    assert source == {"type": "source", "url": "https://example.com/a", "title": "A", "provenance": "search"}
    assert ["PRIVATE-BRIEFING" in str(request) for request in provider.requests(prompt)] == [True] * 3


def test_a_generator_yields_the_same_parts(alice, provider):
    steps = [
        Emit("ToolCall", id="1", name="look", input={"for": "x"}),
        Emit("ToolResult", id="1", output=[1, 2]),
        Emit("Source", url="javascript:alert(1)"),
        Emit("Source", url="https://example.com/"),
    ]
    tab = alice.tab(kind="notebook")
    assert tab.ask(provider.script(*steps, "Found.")) == "Found."
    tool, source, _ = tab.answer["parts"]
    assert (tool["name"], tool["state"], tool["input"], tool["output"]) == ("look", "done", {"for": "x"}, [1, 2])
    assert source["url"] == "https://example.com/"


def test_ping_needs_no_scope(alice):
    tab = alice.tab()
    tab.socket.send('{"type": "ping"}')
    pong = tab.read()
    assert (pong["type"], pong["workflowId"]) == ("pong", None)


def test_malformed_frames_are_refused_before_the_scope_is_missed(alice):
    tab = alice.tab()
    unparsable = ["", "{", "null", "7", "[]", "{}", "[" * 50_000, b'{"type": "ping"}', '{"type": ["ping"]}']
    for raw in unparsable:
        tab.socket.send(raw)
        assert tab.read()["status"] == "invalid_message", raw[:20]
    for fields in [{}, {"content": None}, {"content": " \n"}, {"content": 5}, {"content": "x", "clientId": "c" * 65}]:
        assert tab.refused("message", scopeId=None, **fields)["status"] == "invalid_message", fields
    assert tab.refused("shout", scopeId=None, content="x")["status"] == "invalid_message"
    assert tab.refused("load_conversation")["status"] == "invalid_message"

    refusal = tab.refused("message", scopeId=None, content="x", clientId="mine")
    assert (refusal["status"], refusal["workflowId"], refusal["clientId"]) == ("scope_required", None, "mine")
    assert alice.conversations() == []
    assert tab.ask("x", conversationId=None, clientId=None, reason=None, novelty=1) == "ok"


@pytest.mark.parametrize("kind", ["project", "notebook", "topic"])
def test_odd_ids_are_refused_and_the_socket_lives(alice, kind):
    tab = alice.tab(kind=kind)
    for key in ["nothing", "", "\x00", "\ud800", -1, 10**30, 1.5, True, [1], {"a": 1}]:
        assert tab.refused("message", content="x", scopeId=key)["status"] in ("access_denied", "invalid_message")
    for conversation in ["nothing", 5, "\x00"]:
        refusal = tab.refused("load_conversation", conversationId=conversation)
        assert refusal["status"] in ("access_denied", "invalid_message")
    assert tab.ask("x") == "ok"


def test_the_first_granted_scope_binds_the_socket(alice):
    mine, other = alice.scopes["project"], alice.lever("add_project", name="Another")
    tab = alice.tab()
    for key in (str(mine), other, None):
        tab.ask("x", scopeId=key)
    assert [frame["scopeId"] for frame in tab.of_type("connected")] == [mine] * 3
    assert len(alice.conversations()) == 1


def test_naming_a_conversation_attaches_without_a_replay(alice, provider):
    first, prompt = alice.tab(), provider.script("Remember me.")
    first.ask(prompt)
    second = alice.tab()
    second.ask("And now?", conversationId=first.conversation)
    assert not second.of_type("conversation_loaded", "history_message")
    assert [message["position"] for message in second.messages] == [2, 3]
    said = [message["content"] for message in provider.requests(prompt)[-1] if message["role"] != "system"]
    assert said == [prompt, "Remember me.", "And now?"]


def test_a_load_replays_and_starts_nothing(alice, provider):
    first, prompt = alice.tab(), provider.script(Call("record", text="once"))
    first.ask(prompt)
    second = alice.tab().load(first.conversation)
    second.sync()
    types = [frame["type"] for frame in second.frames if frame["type"] != "info"]
    assert types == ["conversation_loaded", "history_message", "history_message", "history_complete", "pong"]
    assert second.of_type("history_complete")[0]["before"] is None
    assert second.messages == alice.stored(first.conversation)
    assert provider.plays(prompt) == 1 and alice.entries() == ["once"]


def test_frames_are_handled_in_the_order_sent(alice, provider):
    tab = alice.tab().say(provider.script(provider.gate())).say("second").say("third").stop()
    tab.expect("unlocked")
    prompts = [entry for entry in outline(alice.stored(tab.conversation)) if entry[0] == "user"]
    assert prompts[1:] == [("user", "queued", "second"), ("user", "queued", "third")]
    assert len(alice.conversations()) == 1


def test_a_client_id_belongs_to_one_user_and_is_stored_once(alice, bruno, provider):
    prompt, first, second = provider.script("Once."), alice.tab(), alice.tab()
    first.ask(prompt, clientId="same")
    assert second.say("other words", clientId="same").expect("message")["data"] == first.messages[0]
    assert second.conversation == first.conversation and provider.plays(prompt) == 1
    second.ask("next")
    assert len(alice.conversations()) == 1 and len(alice.stored(first.conversation)) == 4

    assert alice.get("sent/?clientId=same") == {"conversationId": first.conversation, "message": first.messages[0]}
    assert bruno.api("GET", "sent/?clientId=same").status == 404
    assert bruno.tab().ask("mine", clientId="same") == "ok"


def test_a_title_arrives_live_without_delaying_the_turn(alice, provider):
    gate, tab = provider.gate(), alice.tab()
    tab.ask(provider.script("Done.", title=[gate, '\n**"Broken   lamp"**\nMore.']))
    assert alice.conversations()[0]["title"] is None
    gate.open()
    assert tab.expect("info")["data"]["title"] == "Broken lamp"


def test_a_late_title_leaves_the_users_own(alice, provider):
    gate, tab = provider.gate(), alice.tab()
    tab.ask(provider.script("Done.", title=[gate, "From the model"]))
    route = f"conversations/{tab.conversation}/"
    assert alice.api("PATCH", route, {"title": "Mine"}).status == 200
    assert tab.expect("info")["data"]["title"] == "Mine"
    gate.open()
    eventually(
        lambda: any(job["type"] == "title" and job["endedAt"] for job in alice.get(f"{route}activity/")["results"])
    )
    assert alice.get(route)["title"] == "Mine"
