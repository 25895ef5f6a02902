"""Sockets that come late, leave early or read slowly."""

import socket

import pytest

from tests.support.script import Call, Fail, Pause, spoken, words
from tests.support.transcript import essence, outline, text_of


def test_a_load_adopts_the_turn_with_its_text_so_far(alice, provider):
    gate = provider.gate()
    first = alice.tab().say(provider.script("So far", gate, ", and on."))
    first.wait_for_text("So far")
    second = alice.tab().load(first.conversation)
    assert second.expect("connected")["workflowId"] == first.turn
    second.wait_for_text("So far")
    gate.open()
    assert second.ending() == "completed" and second.text == "So far, and on."


def test_a_send_adopts_the_turn_ahead_of_its_own_echo(alice, provider):
    first = alice.tab().say(provider.script("So far", provider.gate()))
    first.wait_for_text("So far")
    second = alice.tab().say("me too", conversationId=first.conversation)
    opening = second.read()
    assert (opening["type"], opening["workflowId"]) == ("connected", first.turn)
    second.wait(
        lambda: outline(second.messages)[-2:] == [("assistant", "streaming", "So far"), ("user", "queued", "me too")]
    )


def test_a_reconnect_before_the_first_text_adopts_the_turn(alice, provider):
    gate = provider.gate()
    prompt = provider.script(gate, "Once.")
    alice.tab().say(prompt, clientId="c").close()
    again = alice.tab().say(prompt, clientId="c")
    again.expect("connected")
    gate.open()
    assert again.ending() == "completed"
    assert outline(again.messages) == [("user", "complete", prompt), ("assistant", "complete", "Once.")]
    assert provider.plays(prompt) == 1


def test_reconnecting_again_and_again_shows_each_word_once(alice, provider):
    gates = [provider.gate() for _ in range(10)]
    steps = [step for n, gate in enumerate(gates) for step in (gate, *words(8, 0.01, 8 * n), Call("echo", value=n))]
    tab = alice.tab().say(provider.script(*steps, "end"))
    conversation = tab.expect("connected")["conversationId"]
    for number, gate in enumerate(gates):
        gate.open()
        tab.close()
        tab = alice.tab().load(conversation)
        tab.wait_for_text(f"{8 * number + 3} ")
        assert spoken([*steps, "end"]).startswith(tab.text)
    tab.wait(lambda: tab.answer["status"] == "complete")
    assert tab.text == spoken(steps) + "end"


def test_a_failure_while_the_tab_was_away_shows_on_return(alice, provider):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Half", gate, Fail()))
    tab.wait_for_text("Half")
    tab.close()
    gate.open()
    alice.settled(tab.conversation, "failed")
    back = alice.tab().load(tab.conversation)
    back.sync()
    assert (back.text, back.answer["error"]["status"], back.turn) == ("Half", "turn_failed", None)


def test_a_silent_tool_leaves_pings_working_and_a_cut_loses_nothing(alice, provider):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Before", Call("record", text="x", gate=gate), " after"))
    gate.wait_for_arrival()
    tab.sync()
    tab.socket.socket.shutdown(socket.SHUT_RDWR)
    back = alice.tab().load(tab.conversation)
    back.expect("connected")
    gate.open()
    assert back.ending() == "completed" and back.text == "Before after"


def test_loading_another_conversation_leaves_the_turn_running_unseen(alice, provider):
    gate, other = provider.gate(), alice.tab()
    other.ask("x")
    tab = alice.tab().say(provider.script("Left", gate, " behind"))
    tab.wait_for_text("Left")
    left = tab.conversation
    tab.load(other.conversation)
    seen = len(tab.frames)
    gate.open()
    assert text_of(alice.settled(left)[-1]) == "Left behind"
    tab.ask("x")
    assert {frame["conversationId"] for frame in tab.frames[seen:]} == {other.conversation}


def long_answer(kilobytes):
    paragraph = "Some **bold** words, `code` and a [link](https://example.com/) make up this paragraph of text. "
    return [step for _ in range(kilobytes) for step in (*[paragraph] * 10, "\n\n", Pause(0.02))]


def test_traffic_is_linear_in_the_length_of_an_answer(alice, provider):
    cost = {}
    for kilobytes in (25, 100):
        tab, steps = alice.tab(kind="notebook"), long_answer(kilobytes)
        assert tab.ask(provider.script(*steps)) == spoken(steps)
        cost[kilobytes] = tab.received / len(tab.text)
    assert cost[100] < 1.5 * cost[25] and cost[100] < 10


def test_stop_lands_in_the_middle_of_a_long_answer(alice, provider):
    steps = long_answer(1000)
    tab = alice.tab().say(provider.script(*steps, provider.gate()))  # However slow the reader, it cannot end first.
    tab.wait(lambda: len(tab.text) > 100_000)
    assert tab.stop().ending() == "stopped"
    assert spoken(steps).startswith(tab.text) and len(tab.text) > 100_000
    assert essence(tab.messages) == alice.stored(tab.conversation)


@pytest.fixture
def patient(site):
    """uvicorn's `send` waits for the reader. Its pings would close the socket of one who does not read."""
    with site.server("uvicorn", flags=["--ws-ping-interval", "600"]) as server:
        yield server


def test_a_reader_that_stalls_gets_a_snapshot_instead_of_the_backlog(provider, patient, join):
    person = join(patient)
    busy = person.tab(kind="notebook")
    busy.ask("x")
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    narrow.connect(("127.0.0.1", patient.port))
    stalled = person.tab(kind="notebook", sock=narrow, max_queue=1).load(busy.conversation)

    busy.ask(provider.script(*["word " * 10_000 + "\n\n"] * 4))
    for _ in range(50):  # Each retry is a replay and a new answer; a queue would have to hold them all.
        assert person.post(busy.conversation, "retry").status == 202
        busy.ending()
        if busy.received > 30_000_000:
            break
    stored = person.stored(busy.conversation)
    stalled.wait(lambda: essence(stalled.messages) == stored and not stalled.turn and not stalled.replaying)
    assert stalled.received < busy.received / 2
    stalled.say("x").wait(lambda: stalled.text == "ok" and not stalled.turn)
    assert essence(stalled.messages) == person.stored(busy.conversation)
