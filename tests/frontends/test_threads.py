"""Repeated runs, queued prompts, long chats and withdrawn text, with the protocols' own clients."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.frontends.conftest import Client
from tests.frontends.test_clients import YES, conversation_of
from tests.frontends.test_streams import body, scope
from tests.support.script import Call, Fail
from tests.support.transcript import text_of


def run(person, run_id, text, **props):
    request = body("ag-ui", text) | {"runId": run_id, "forwardedProps": props}
    return person.api("POST", scope(person) + "ag-ui/", request)


def test_a_run_names_the_version_that_the_client_speaks(node, alice):
    started = Client(node, "ag-ui", alice).load().events[0]
    assert (started["type"], started["protocolVersion"]) == ("RUN_STARTED", "1.0")


def test_a_run_that_failed_is_answered_again_only_under_a_new_id(alice, provider):
    prompt = provider.script(Fail(), again=["Better."])
    assert all(b"RUN_ERROR" in run(alice, "first", prompt).body for _ in range(2))
    assert len(provider.requests(prompt)) == 1
    assert all(b"Better." in run(alice, "second", prompt).body for _ in range(2))
    assert len(provider.requests(prompt)) == 2


def test_copies_of_a_retry_or_an_edit_run_once_whenever_they_come(alice, provider):
    first, edited = provider.script("One.", again=["One again."]), provider.script("Two.")
    runs = [
        ("send", first, {}, b"One."),
        ("retry", first, {"regenerate": True}, b"One again."),
        ("edit", edited, {}, b"Two."),
    ]
    for run_id, text, props, answer in runs:
        with ThreadPoolExecutor(3) as pool:
            copies = [pool.submit(run, alice, run_id, text, **props) for _ in range(4)]
        assert all(b'"delta":"%b"' % answer in copy.result().body for copy in copies)
    for run_id, text, props, _answer in runs:
        run(alice, run_id, text, **props)
    assert [len(provider.requests(text)) for text in (first, edited)] == [2, 1]
    assert [text_of(message) for message in alice.stored(conversation_of(alice))] == [edited, "Two."]


def test_a_run_id_cannot_be_used_for_another_message(alice):
    run(alice, "once", "Hi")
    refused = run(alice, "once", "Something else")
    assert (refused.status, refused.json["field"]) == (409, "runId")


def test_a_repeated_resume_runs_its_tool_once(node, alice, provider):
    client = Client(node, "ag-ui", alice, "chat")
    asked = client.send(prompt := provider.script(Call("publish", text="once"), "Done."))
    (interrupt,) = asked.events[-1]["outcome"]["interrupts"]
    resume = [{"interruptId": interrupt["id"], "status": "resolved", "payload": YES}]
    request = {"threadId": "chat", "runId": "resume", "messages": asked.messages, "resume": resume}
    assert all(b"Done." in alice.api("POST", client.route, request).body for _ in range(2))
    assert (alice.entries(), len(provider.requests(prompt))) == (["once"], 2)


def test_the_ai_sdk_regenerates_a_named_reply_once(node, alice, provider):
    client = Client(node, "ai-sdk", alice, "chat")
    asked, reply = client.send(prompt := provider.script("One.", again=["Again."])).messages
    request = {"id": "chat", "messages": [asked], "trigger": "regenerate-message", "messageId": reply["id"]}
    assert all(b"Again." in alice.api("POST", client.route, request).body for _ in range(2))
    assert len(provider.requests(prompt)) == 2


def test_a_retry_after_a_denial_shows_one_version_of_the_answer(client, provider):
    client.send(prompt := provider.script("May I?", Call("publish", text="no"), "I will not."))
    client.decide({"approved": False})
    state = client.regenerate()
    assert (state.error, state.texts) == (None, [prompt, "May I?", "I will not."])
    assert "denied" in state.results[0]


@pytest.mark.parametrize("asks", ["approval", "question"])
def test_a_prompt_that_is_held_behind_a_waiting_call_ends_its_stream(node, client, alice, provider, asks):
    call = Call("publish", text="it") if asks == "approval" else Call("ask_user", question="Which?")
    tab = alice.tab().say(first := provider.script("Wait.", gate := provider.gate(), call, "Done."))
    tab.wait_for_text("Wait.")
    client = Client(node, client.protocol, alice, tab.conversation)
    client.begin("send", second := provider.script("For the client."))
    tab.wait(lambda: tab.messages[-1]["status"] == "queued")
    gate.open()
    state = client.wait()
    if client.protocol == "ai-sdk":
        assert "queued until" in state.error
        state = client.load()
    assert (state.waiting, state.texts) == (1, [first, "Wait.", second])
    assert client.reloaded().load().waiting == 1
    state = client.decide(YES) if asks == "approval" else client.answer("This")
    assert (state.error, state.waiting, state.texts[:4]) == (None, 0, [first, "Wait.", "Done.", second])
    alice.settled(tab.conversation)
    assert client.load().texts[-1] == "For the client."


def test_ag_ui_takes_text_back_while_the_answer_goes_on(node, alice, provider):
    client, first, second = Client(node, "ag-ui", alice), provider.gate(), provider.gate()
    client.begin("send", prompt := provider.script("Let me think", first, "</think>", "The ", second, "answer."))
    client.wait_for_text("Let me think")
    first.open()
    assert client.wait_for_text("The ").texts == [prompt, "The "]
    second.open()
    assert client.wait().texts == [prompt, "The answer."]
