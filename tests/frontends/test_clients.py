"""The AI SDK's and AG-UI's own clients, unmodified, against a real server."""

import json
from base64 import b64encode

import pytest

from tests.frontends.conftest import Client
from tests.support.person import Person
from tests.support.script import Call, Fail, Think
from tests.support.transcript import text_of
from tests.support.waiting import eventually

YES = {"approved": True}


def conversation_of(person):
    (found,) = person.conversations()
    return found["conversationId"]


def outline(state):
    """What a client holds, without what differs between a stream and the stored messages."""
    keys = ("type", "text", "state", "input", "output", "errorText", "url", "title")
    return [
        [{key: part.get(key) for key in keys if (part["type"], key) != ("text", "state")} for part in message["parts"]]
        if "parts" in message
        else message | {"id": None}
        for message in state.messages
    ]


def test_text_tools_and_sources_stream_as_they_are_stored(client, provider):
    cite = Call("cite", url="https://example.com/", title="Example")
    prompt = provider.script(Think("PRIVATE-THOUGHT"), "Let me ", "look.", cite, Call("cite"), "答え\n\ndata: x")
    state = client.send(prompt)
    assert (state.error, state.texts) == (None, [prompt, "Let me look.", "答え\n\ndata: x"])
    assert set(state.results) == {"cited", "The tool failed."}
    assert '"title": "Example"' in json.dumps(state.messages)
    assert outline(client.reloaded().load()) == outline(state)


def test_a_reload_in_mid_answer_gets_the_whole_reply_once(client, alice, provider):
    client.send(first := provider.script("Earlier."))
    gate = provider.gate()
    client.begin("send", prompt := provider.script(Call("record", text="once"), "Half ", gate, "and half."))
    client.wait_for_text("Half ")
    client.leave()
    tab = alice.tab().load(conversation_of(alice))
    back = client.reloaded()
    back.begin("load")
    assert back.wait_for_text("Half ").texts == [first, "Earlier.", prompt, "Half "]
    gate.open()
    state = back.wait()
    assert (state.error, state.texts[2:], state.results) == (None, [prompt, "Half and half."], ["recorded once"])
    assert tab.ending() == "completed" and alice.entries() == ["once"]


def test_approvals_are_decided_also_after_a_reload(client, alice, provider):
    prompt = provider.script("May I?", Call("publish", text="yes"), Call("publish", text="no"), "Done.")
    assert client.send(prompt).waiting == 2
    back = client.reloaded()
    assert back.load().waiting == 2
    state = back.decide(YES, {"approved": False, "reason": "Too soon"})
    assert (state.error, state.waiting, state.texts) == (None, 0, [prompt, "May I?", "Done."])
    assert state.results[0] == "published yes" and "denied" in state.results[1]
    assert "Too soon" in json.dumps(provider.requests(prompt)[-1])
    assert outline(client.reloaded().load()) == outline(state)
    # The first client still shows both as waiting. It may repeat the decisions, but not overturn them.
    assert client.decide(YES, {"approved": False}).texts == state.texts
    assert alice.entries() == ["yes"]


def test_a_decision_that_contradicts_the_stored_one_is_refused(client, alice, provider):
    client.send(provider.script(Call("publish", text="never")))
    other = client.reloaded()
    other.load()
    assert other.send(provider.script("Skipped.")).texts[-1] == "Skipped."
    assert "not waiting" in client.decide(YES).error
    assert alice.entries() == []


def test_a_question_is_answered(client, provider):
    prompt = provider.script(Call("ask_user", question="Which?", options=["Red", "Blue"]), "Thanks.")
    asked = client.send(prompt)
    assert asked.waiting == client.reloaded().load().waiting == 1
    if client.protocol == "ag-ui":
        (interrupt,) = asked.events[-1]["outcome"]["interrupts"]
        assert (interrupt["message"], interrupt["metadata"]) == ("Which?", {"options": ["Red", "Blue"]})
    state = client.answer("Mauve")
    assert (state.error, state.waiting, state.texts[-1]) == (None, 0, "Thanks.")
    assert "Mauve" in provider.requests(prompt)[-1][-1]["content"]


def test_regenerating_and_editing_make_branches(client, alice, provider):
    first, second = provider.script("One.", again=["One again."]), provider.script("Two.", again=["Two again."])
    client.send(first)
    client.send(second)
    assert client.regenerate().texts == [first, "One.", second, "Two again."]
    assert client.regenerate(0).texts == [first, "One again."]
    back = client.reloaded()
    back.load()
    for editor, answer in ((client, "Three."), (back, "Four."), (back, "Five."), (client, "Six.")):
        assert editor.edit(0, prompt := provider.script(answer)).texts == [prompt, answer]
    prompt, answer = alice.stored(conversation_of(alice))
    assert (len(prompt["versions"]), text_of(answer)) == (6, "Six.")


def test_a_failure_is_an_error_and_so_is_that_of_a_retry(client, provider):
    failed = client.send(provider.script(Fail(), again=["Better."]))
    assert failed.error and "{" not in failed.error
    assert client.regenerate().texts[-1] == "Better."
    client.send(provider.script("Good.", again=[Fail()]))
    assert client.regenerate().error == failed.error
    assert client.reloaded().load().texts[-1] == "Good."


def test_the_stop_route_ends_the_stream_and_keeps_the_text(node, client, alice, provider):
    client = Client(node, client.protocol, alice, "any string / with ? and ü")
    client.begin("send", provider.script("So far", provider.gate()))
    client.wait_for_text("So far")
    assert client.stop() is True
    state = client.wait()
    assert (state.error, state.texts[-1], client.stop()) == (None, "So far", False)
    if client.protocol == "ag-ui":
        assert state.events[-1]["outcome"] == {"type": "cancelled"}
    else:
        assert state.messages[-1]["metadata"]["status"] == "stopped"
    assert client.reloaded().load().texts == state.texts


def test_a_prompt_waits_behind_a_turn_that_a_tab_started(node, client, alice, provider):
    gate = provider.gate()
    tab = alice.tab().say(first := provider.script("For the ", gate, "tab."))
    tab.wait_for_text("For the ")
    client = Client(node, client.protocol, alice, tab.conversation)
    client.begin("send", second := provider.script("For the client."))
    tab.wait(lambda: tab.messages[-1]["status"] == "queued")
    gate.open()
    # AG-UI's snapshot also brings what came before, and in its order.
    earlier = [first, "For the tab."] if client.protocol == "ag-ui" else []
    assert client.wait().texts == [*earlier, second, "For the client."]


def test_text_that_turns_out_to_be_reasoning_is_taken_back_or_flagged(client, provider):
    gate = provider.gate()
    client.begin("send", prompt := provider.script("Let me think", gate, "</think>", "The answer."))
    client.wait_for_text("Let me think")
    gate.open()
    state = client.wait()
    if client.protocol == "ag-ui":
        assert state.texts == [prompt, "The answer."]
    else:
        assert state.texts[-1] == "The answer." and state.messages[-1]["metadata"]["revised"]
    assert client.reloaded().load().texts == [prompt, "The answer."]


def test_a_thread_is_private_to_its_user_and_scope(node, client, alice, bruno, provider):
    client.send(provider.script("For Alice."))
    for person, kind, thread in (
        (bruno, "project", client.thread),
        (bruno, "project", conversation_of(alice)),
        (alice, "notebook", client.thread),
    ):
        assert Client(node, client.protocol, person, thread, kind).load().texts == []
    alice.revoke()
    assert "access_denied" in client.send("Still there?").error


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_a_file_reaches_the_model_and_is_stored_once(node, hindered, provider, protocol):
    with Person(hindered) as person:
        client, prompt = Client(node, protocol, person), provider.script("Read.", again=["Read again."])
        assert client.attach(prompt, "serial.txt", "text/plain", b64encode(b"No. 4711").decode()).error is None
        assert "No. 4711" in json.dumps(provider.requests(prompt)[-1])
        assert client.regenerate().texts == [prompt, "Read again."]
        back = client.reloaded()
        held = json.dumps(back.load().messages[0])
        assert back.regenerate().error is None
        stored = person.stored(conversation_of(person))[0]
        assert stored["versions"] == [] and stored["parts"][1]["url"] in held and "serial.txt" in held
        assert "base64" in client.attach("And this", "a.txt", "text/plain", "not base64").error


def test_both_clients_get_the_rest_of_an_answer_after_the_server_is_killed(node, hindered, provider):
    with Person(hindered) as person:
        clients, never = [Client(node, protocol, person) for protocol in ("ai-sdk", "ag-ui")], provider.gate()
        for client in clients:
            client.begin("send", provider.script("Half an ans", never, afterwards=["Half an answer, and the rest."]))
            client.wait_for_text("Half an ans")
        for found in person.conversations():
            eventually(lambda found=found: text_of(person.stored(found["conversationId"])[1]) == "Half an ans")
        hindered.kill()
        assert all(client.wait().error for client in clients)
        hindered.start()
        # Two still hold the broken stream's text, and one has reloaded. They may come before the continuation or after.
        clients.append(clients[0].reloaded())
        clients[0].begin("load")
        clients[1].begin("resume")
        clients[2].begin("load")
        for client in clients:
            state = client.wait()
            assert (state.error, state.texts[1:]) == (None, ["Half an answer, and the rest."])
        statuses = [message["status"] for message in person.stored(person.conversations()[0]["conversationId"])]
        assert statuses == ["complete", "interrupted", "complete"]
