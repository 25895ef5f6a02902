"""Calls that wait for their owner, on each database."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.script import Call
from tests.support.transcript import essence, parts_of, text_of


def states(message):
    return [part["state"] for part in parts_of(message, "tool")]


def waiting(person, prompt, server=None):
    tab = person.tab(server).say(prompt)
    assert tab.ending() == "awaiting_approval" and tab.answer["status"] == "awaiting_approval"
    calls = [part for part in parts_of(tab.answer, "tool") if part["state"] == "awaiting_approval"]
    return tab, [f"approvals/{call['toolCallId']}" for call in calls]


def test_racing_decisions_count_once(carla, pair, provider):
    tab, (route,) = waiting(carla, provider.script(Call("publish", text="once"), "Published."))
    assert carla.entries() == []

    def approve(server):
        return carla.post(tab.conversation, route, {"approved": True, "text": "swapped"}, server=server).status

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(approve, (pair.near, pair.far) * 3)) == [202] + [409] * 5
    assert tab.ending() == "completed" and tab.text == "Published."
    (call,) = tab.messages[1]["parts"]
    assert (call["state"], call["output"], carla.entries()) == ("done", "published once", ["once"])
    assert essence(tab.messages) == carla.stored(tab.conversation)


def test_several_calls_are_decided_one_by_one(carla, pair, provider):
    prompt = provider.script(Call("record", text="free"), Call("publish", text="yes"), Call("publish", text="no"))
    tab, (yes, no) = waiting(carla, prompt)
    assert carla.post(tab.conversation, yes, {"approved": True}, server=pair.far).status == 202
    tab.wait(lambda: any(part["approved"] for part in tab.answer["parts"]))
    assert carla.entries() == ["free"]
    assert carla.post(tab.conversation, no, {"approved": False}).status == 202
    assert tab.ending() == "completed"
    assert states(tab.messages[1]) == ["done", "done", "denied"] and carla.entries() == ["free", "yes"]
    assert [message["role"] for message in provider.requests(prompt)[-1][-3:]] == ["tool"] * 3


def test_a_new_message_declines_only_what_is_undecided(carla, provider):
    tab, (first, second) = waiting(carla, provider.script(Call("publish", text="a"), Call("publish", text="b")))
    carla.post(tab.conversation, first, {"approved": True})
    tab.say("Never mind")
    assert [tab.ending(), tab.ending()] == ["completed"] * 2
    assert carla.post(tab.conversation, second, {"approved": True}).status == 409
    assert states(tab.messages[1]) == ["done", "denied"] and carla.entries() == ["a"]
    assert essence(tab.messages) == carla.stored(tab.conversation)


def test_a_queued_message_is_answered_after_the_decision(carla, pair, provider):
    gate = provider.gate()
    tab = carla.tab().say(provider.script(gate, Call("publish", text="first"), "Published."))
    gate.wait_for_arrival()
    tab.say(provider.script("Second.")).sync()
    far = carla.tab(pair.far).load(tab.conversation)
    gate.open()
    assert tab.ending() == "awaiting_approval"
    (call,) = tab.messages[1]["parts"]
    assert carla.post(tab.conversation, f"approvals/{call['toolCallId']}", {"approved": True}).status == 202
    for reader in tab, far:
        reader.wait(lambda reader=reader: [message["status"] for message in reader.messages] == ["complete"] * 5)
        assert essence(reader.messages) == carla.stored(tab.conversation)
    assert [text_of(tab.messages[index]) for index in (2, 4)] == ["Published.", "Second."]


def test_a_call_that_has_run_does_not_run_again_on_retry(carla, provider):
    tab, (route,) = waiting(carla, provider.script(Call("publish", text="once"), again=["No call this time."]))
    carla.post(tab.conversation, route, {"approved": True})
    assert tab.ending() == "completed"
    assert carla.post(tab.conversation, "retry").status == 202
    assert tab.ending() == "completed" and carla.entries() == ["once"]


def test_a_call_on_a_branch_that_was_left_cannot_be_approved(carla, provider):
    tab, (route,) = waiting(carla, provider.script(Call("publish", text="stale"), again=["No call this time."]))
    assert carla.post(tab.conversation, "retry").status == 202
    assert tab.ending() == "completed"
    assert carla.post(tab.conversation, route, {"approved": True}).status in (404, 409)
    assert carla.entries() == []
