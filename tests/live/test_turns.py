"""How turns queue, stop and fail in one process."""

import pytest

from tests.support.script import Call, Emit, Fail, Think
from tests.support.transcript import essence, outline, parts_of
from tests.support.waiting import eventually


def test_queued_messages_are_answered_together_by_the_next_turn(alice, provider):
    gate = provider.gate()
    prompt = provider.script("First", gate)
    tab = alice.tab().say(prompt)
    tab.wait_for_text("First")
    tab.say("two").say("three").wait(lambda: len(tab.messages) == 4)
    assert [(m["status"], m["workflowId"]) for m in tab.messages[2:]] == [("queued", None)] * 2
    gate.open()
    assert [tab.ending(), tab.ending()] == ["completed", "completed"]

    one, two = tab.endings
    assert [message["workflowId"] for message in tab.messages] == [one, one, two, two, two]
    assert provider.requests(prompt)[-1][-1]["content"] == "two\n\nthree"
    assert essence(tab.messages) == alice.stored(tab.conversation)


def test_stop_keeps_what_was_shown_and_hangs_up_on_the_model(alice, provider):
    gate = provider.gate()
    prompt = provider.script("Shown", gate, " never")
    tab = alice.tab().say(prompt)
    tab.wait_for_text("Shown")
    assert tab.stop(reason="Enough").ending() == "stopped"
    eventually(lambda: gate.hang_ups)
    assert outline(alice.stored(tab.conversation))[-1] == ("assistant", "stopped", "Shown")
    assert tab.ask("Go on") == "ok" and len(tab.of_type("unlocked")) == 1
    assert provider.requests(prompt)[-1][-2]["content"].startswith("Shown")


def test_stop_ends_a_blocked_tool_at_once_and_drops_its_result(alice, provider):
    gate = provider.gate()
    prompt = provider.script(Call("record", text="slow", gate=gate), "Never.")
    tab = alice.tab().say(prompt)
    gate.wait_for_arrival()
    assert tab.stop().ending() == "stopped"
    stopped = tab.answer
    assert [(part["state"], part["output"]) for part in stopped["parts"]] == [("interrupted", None)]
    gate.open()
    assert tab.ask("Next") == "ok"
    assert alice.stored(tab.conversation)[1] == stopped == tab.messages[1]
    assert "recorded slow" not in str(provider.requests(prompt)) and alice.entries() == ["slow"]


def test_stop_straight_after_a_send_leaves_a_usable_conversation(alice, provider):
    tab = alice.tab()
    for _ in range(5):
        assert tab.say(provider.script("a", provider.gate())).stop().ending() == "stopped"
    assert tab.ask(provider.script("Fine.")) == "Fine."
    assert essence(tab.messages) == alice.stored(tab.conversation)


def test_stop_with_nothing_running_is_still_answered(alice):
    tab = alice.tab()
    assert tab.stop().read()["type"] == "unlocked"
    tab.ask("x")
    assert tab.stop().expect("unlocked")["status"] == "idle"
    assert alice.stored(tab.conversation)[-1]["status"] == "complete"


@pytest.mark.parametrize("resume", ["send", "retry"])
def test_queued_messages_wait_behind_a_stop(alice, provider, resume):
    queued = provider.script("Answered.")
    tab = alice.tab().say(provider.script("Begun", provider.gate()))
    tab.wait_for_text("Begun")
    assert tab.say(queued).stop().ending() == "stopped"
    with pytest.raises(TimeoutError):
        tab.expect("connected", timeout=1.5)  # Longer than a round of upkeep.
    assert alice.stored(tab.conversation)[-1]["status"] == "queued"
    tab.say("more") if resume == "send" else alice.post(tab.conversation, "retry")
    assert tab.ending() == "completed" and tab.text == "Answered."
    assert {message["status"] for message in alice.stored(tab.conversation)[2:]} == {"complete"}


def test_a_message_queued_behind_a_failure_is_answered(alice, provider):
    gate = provider.gate()
    tab = alice.tab().say(provider.script(gate, Fail())).say("queued")
    tab.wait(lambda: any(message["status"] == "queued" for message in tab.messages))
    gate.open()
    assert [tab.ending(), tab.ending()] == ["turn_failed", "completed"]


ODD_TURNS = {
    "refused by the provider": [Fail(400)],
    "stream broken off": ["Half an ans", Fail()],
    "broken off inside a call": [Call("record", raw='{"text": "ha'), Fail()],
    "failure after a tool": [Call("record", text="x"), Fail()],
    "tool that raises": [Call("explode")],
    "one of two tools raises": [Call("record", text="x"), Call("explode")],
    "unknown tool": [Call("invented")],
    "arguments that are not JSON": [Call("record", raw="{oops")],
    "arguments that are a list": [Call("record", raw="[1]")],
    "wrong arguments every time": [Call("record"), None, Call("record"), None, Call("record")],
    "no output": [],
    "only white space": [" ", "\n"],
    "only reasoning": [Think("PRIVATE-REASONING")],
    "approval left open": [Call("record", text="x"), Call("publish", text="y")],
    "numbers that JSON lacks": [Call("echo", raw='{"value": [NaN, Infinity, 1e999]}')],
}


@pytest.mark.parametrize("steps", ODD_TURNS.values(), ids=ODD_TURNS)
def test_the_next_prompt_works_after_an_odd_turn(alice, provider, steps):
    tab = alice.tab().say(provider.script(*steps))
    tab.ending()
    provider.rejected.clear()  # Only what is carried over to the next turn is ours to keep in order.
    assert tab.ask(provider.script("Fine.")) == "Fine."
    assert essence(tab.messages) == alice.stored(tab.conversation)


ODD_EVENTS = {
    "raises": ["Half", Fail()],
    "call without a result": [Emit("ToolCall", id="1", name="x", input={})],
    "result without a call": [Emit("ToolResult", id="1", output="x")],
    "one id twice": [Emit("ToolCall", id="1", name="x", input={})] * 2 + [Emit("ToolResult", id="1", output="x")],
    "nothing": [],
}


@pytest.mark.parametrize("steps", ODD_EVENTS.values(), ids=ODD_EVENTS)
def test_the_next_prompt_works_after_an_odd_generator(alice, provider, steps):
    tab = alice.tab(kind="notebook").say(provider.script(*steps))
    tab.ending()
    assert tab.ask(provider.script("Fine.")) == "Fine."
    assert essence(tab.messages) == alice.stored(tab.conversation)


def test_a_failure_keeps_the_partial_answer_and_logs_the_cause(alice, provider, server):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Half", gate, Fail()))
    tab.wait_for_text("Half")
    gate.open()
    assert tab.ending() == "turn_failed"
    assert (tab.answer["status"], tab.text, tab.answer["error"]["status"]) == ("failed", "Half", "turn_failed")
    eventually(lambda: any("ERROR" in line and tab.answer["workflowId"] in line for line in server.log.splitlines()))


def test_blocked_tools_stall_nobody_else(alice, bruno, provider):
    gate = provider.gate()
    blocked = [alice.tab().say(provider.script(Call("record", text="slow", gate=gate))) for _ in range(3)]
    gate.wait_for_arrival(3)
    tab = bruno.tab()
    assert tab.ask(provider.script(Call("record", text="quick"))) == "done"
    assert len(bruno.stored(tab.conversation)) == 2
    gate.open()
    assert [tab.ending() for tab in blocked] == ["completed"] * 3


def test_one_response_full_of_blocked_tools_stalls_nobody_else(alice, bruno, provider):
    gate = provider.gate()
    blocked = alice.tab().say(provider.script(*[Call("record", text="slow", gate=gate)] * 30))
    gate.wait_for_arrival(2)
    assert bruno.tab().ask(provider.script(Call("record", text="quick"))) == "done"
    gate.open()
    assert blocked.ending() == "completed"
    assert [part["state"] for part in parts_of(blocked.answer, "tool")] == ["done"] * 30


def test_a_turn_from_a_view_starts_after_commit_and_outlives_the_request(alice, provider):
    gate, scope = provider.gate(), {"kind": "project", "key": alice.scopes["project"]}
    dropped, kept = provider.script("Never."), provider.script(gate, "Kept.")
    alice.lever("send", content=dropped, roll_back=True, **scope)
    receipt = alice.lever("send", content=kept, **scope)
    gate.open()
    answer = alice.settled(receipt["conversationId"])[-1]
    assert (answer["workflowId"], answer["parts"][0]["text"]) == (receipt["workflowId"], "Kept.")
    assert len(alice.conversations()) == 1 and provider.plays(dropped) == 0
