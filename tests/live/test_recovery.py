"""A process is killed, or paused past its lease, with turns in every state. On each database."""

from types import SimpleNamespace

import pytest

from tests.support.person import Person
from tests.support.script import Call
from tests.support.transcript import essence, outline, parts_of, text_of
from tests.support.waiting import eventually


def saved(person, tab, text):
    tab.wait_for_text(text)
    eventually(lambda: text in text_of(person.stored(tab.conversation)[1]))


def approve(person, tab, **options):
    call = parts_of(tab.answer, "tool")[0]["toolCallId"]
    return person.post(tab.conversation, f"approvals/{call}", {"approved": True}, **options)


@pytest.fixture(scope="module")
def crash(pair, provider):
    """One kill serves all the tests of it, since each costs a lease and a start."""
    never, tools = provider.gate(), provider.gate()
    prompts = {
        "unwatched": provider.script("Half an answer", never),
        "watched": provider.script("Half an answer", never),
        "generator": provider.script("Half an answer", never),
        "queued": provider.script("Half an answer", never),
        "tool": provider.script(Call("record", text="finished"), None, Call("record", text="in flight", gate=tools)),
        "waiting": provider.script(Call("publish", text="after the restart")),
        "approved": provider.script(Call("publish", text="approved in flight", gate=tools)),
    }
    with Person(pair.near) as person:
        tabs = {
            name: person.tab(pair.far, kind="notebook" if name == "generator" else "project").say(prompt)
            for name, prompt in prompts.items()
        }
        for name in ("unwatched", "watched", "generator", "queued"):
            saved(person, tabs[name], "Half an answer")
        tabs["queued"].say(provider.script("Not forgotten.")).sync()
        assert tabs["waiting"].ending() == tabs["approved"].ending() == "awaiting_approval"
        approve(person, tabs["approved"], server=pair.far)
        tools.wait_for_arrival(2)
        tabs["tool"].sync()
        watcher = person.tab().load(tabs["watched"].conversation)
        watcher.expect("connected")
        pair.far.restart()
        yield SimpleNamespace(person=person, prompts=prompts, tabs=tabs, watcher=watcher)


@pytest.mark.parametrize("name", ["unwatched", "generator"])
def test_with_no_tab_open_a_continuation_sees_the_partial_answer(crash, provider, name):
    eventually(lambda: len(provider.requests(crash.prompts[name])) == 2)  # No request to the site prompts this.
    messages = crash.person.settled(crash.tabs[name].conversation)
    assert outline(messages)[1:] == [("assistant", "interrupted", "Half an answer"), ("assistant", "complete", "ok")]
    assert messages[1]["workflowId"] != messages[2]["workflowId"]
    assert "Half an answer" in str(provider.requests(crash.prompts[name])[1])


def test_a_tab_on_another_process_sees_the_interruption_and_the_continuation(crash):
    tab = crash.watcher
    assert [tab.ending(), tab.ending()] == ["turn_interrupted", "completed"]
    assert essence(tab.messages) == crash.person.stored(tab.conversation)


def test_a_queued_message_is_answered_after_the_continuation(crash):
    messages = crash.person.settled(crash.tabs["queued"].conversation)
    assert text_of(messages[-1]) == "Not forgotten." and "queued" not in [message["status"] for message in messages]
    assert [message["role"] for message in messages[1:4]] == ["assistant", "assistant", "user"]


def test_a_tool_in_flight_is_reported_as_interrupted_and_not_run_again(crash, provider):
    messages = crash.person.settled(crash.tabs["tool"].conversation)
    assert [part["state"] for part in messages[1]["parts"]] == ["done", "interrupted"]
    results = [m["content"] for m in provider.requests(crash.prompts["tool"])[-1] if m["role"] == "tool"]
    assert results[0] == "recorded finished" and "interrupted" in results[1].lower()
    assert [crash.person.entries().count(text) for text in ("finished", "in flight")] == [1, 1]


def test_an_approved_tool_in_flight_is_not_run_again(crash):
    messages = crash.person.settled(crash.tabs["approved"].conversation)
    assert messages[1]["parts"][0]["state"] == "interrupted"
    assert crash.person.entries().count("approved in flight") == 1


def test_an_approval_outlives_the_process(crash, pair):
    tab = crash.person.tab(pair.far).load(crash.tabs["waiting"].conversation)
    assert approve(crash.person, tab).status == 202
    assert tab.ending() == "completed" and crash.person.entries().count("after the restart") == 1


def test_a_runner_that_wakes_after_its_lease_writes_nothing(carla, pair, provider):
    gate = provider.gate()
    scripts = [["Before", gate, " zombie"], ["Before", gate, Call("record", text="zombie")]]
    tabs = [carla.tab(pair.far).say(provider.script(*steps)) for steps in scripts]
    for tab in tabs:
        saved(carla, tab, "Before")
        tab.wait(lambda tab=tab: tab.of_type("info"))  # Paused while it stores a title, it would hold the row.
    pair.site.pause_between_writes(pair.far)
    try:
        gate.open()
        recovered = [carla.settled(tab.conversation) for tab in tabs]
    finally:
        pair.far.resume()
    for tab, messages in zip(tabs, recovered, strict=True):
        assert [tab.ending(), tab.ending()] == ["turn_interrupted", "completed"]
        assert tab.ask("x") == "ok"
        assert carla.stored(tab.conversation)[:3] == messages == essence(tab.messages)[:3]
    assert carla.entries() == []


def test_a_tab_that_missed_a_whole_retry_goes_from_the_replay_to_the_running_turn(carla, pair, provider):
    gate, near = provider.gate(), carla.tab()
    near.ask("x")
    far = carla.tab(pair.far).load(near.conversation)
    pair.site.pause_between_writes(pair.far)
    try:
        carla.post(near.conversation, "retry")
        near.ending()
        near.say(provider.script("Running", gate)).wait_for_text("Running")
    finally:
        pair.far.resume()
    far.expect("history_complete")
    assert far.expect("connected")["workflowId"] == near.turn
    gate.open()
    assert far.ending() == "completed" and essence(far.messages) == carla.stored(near.conversation)
