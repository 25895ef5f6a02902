"""Any process serves any conversation, on each database, with and without a channel layer."""

import random
import time
from itertools import groupby

import pytest

from tests.live.conftest import LEASE_SECONDS
from tests.support.script import Call, spoken, words
from tests.support.transcript import essence, outline, text_of
from tests.support.waiting import eventually


def test_a_far_socket_adopts_queues_behind_and_follows(carla, pair, provider):
    gate, rest = provider.gate(), words(60, 0.02)
    near = carla.tab().say(provider.script("Begun ", gate, *rest))
    near.wait_for_text("Begun")
    far = carla.tab(pair.far).load(near.conversation)
    assert far.expect("connected")["workflowId"] == near.turn
    far.say("queued").wait_for_text("Begun")
    near.wait(lambda: len(near.messages) == 3)
    gate.open()
    for tab in (near, far):
        assert [tab.ending(), tab.ending()] == ["completed", "completed"]
        assert [text_of(message) for message in tab.messages[1:]] == ["Begun " + spoken(rest), "queued", "ok"]
        assert essence(tab.messages) == carla.stored(near.conversation)


def test_a_far_stop_keeps_all_that_either_tab_was_shown(carla, pair, provider):
    near = carla.tab().say(provider.script(*words(3000, 0.01), provider.gate()))
    near.wait_for_text("5 ")
    far = carla.tab(pair.far).load(near.conversation)
    far.wait_for_text("30 ")
    far.stop().say(provider.script("CheckedUser."))
    for tab in (near, far):
        assert [tab.ending(), tab.ending()] == ["stopped", "completed"]
        assert essence(tab.messages) == carla.stored(near.conversation) and tab.text == "CheckedUser."


def test_a_far_steer_reaches_the_runner(carla, pair, provider):
    tab = carla.tab().say(provider.script("Begun", provider.gate()))
    tab.wait_for_text("Begun")
    tab.say("No, the other one").wait(lambda: len(tab.messages) == 3)
    assert carla.post(tab.conversation, "steer", server=pair.far).status == 202
    assert [tab.ending(), tab.ending()] == ["stopped", "completed"]
    assert (text_of(tab.messages[1]), tab.messages[1]["steered"], tab.text) == ("Begun", True, "ok")


def test_an_idle_far_tab_sees_every_kind_of_change(carla, pair, provider):
    near = carla.tab()
    near.ask("x")
    far, route = carla.tab(pair.far).load(near.conversation), f"conversations/{near.conversation}/"

    def catch_up():
        stored = carla.stored(near.conversation)
        far.wait(lambda: essence(far.messages) == stored and not far.turn and not far.replaying)

    near.ask(provider.script("First.", again=["Second."]))
    catch_up()
    carla.post(near.conversation, "retry")
    near.ending()
    catch_up()
    carla.api("PATCH", route, {"title": "Renamed"})
    far.read_until(lambda frame: frame["type"] == "info" and frame["data"]["title"] == "Renamed")
    carla.post(near.conversation, "clear")
    catch_up()
    carla.api("DELETE", route)
    far.expect("chat_closed")


def test_a_far_delete_stops_the_runner(carla, pair, provider):
    gate = provider.gate()
    tab = carla.tab().say(provider.script("Busy", gate))
    tab.wait_for_text("Busy")
    assert carla.api("DELETE", f"conversations/{tab.conversation}/", server=pair.far).status == 204
    tab.expect("chat_closed")
    eventually(lambda: gate.hang_ups)


def test_racing_sends_take_turns_and_are_all_answered(carla, pair):
    first = carla.tab()
    first.ask("start")
    tabs = [carla.tab(server).load(first.conversation) for server in (pair.near, pair.far) * 2]
    chance, sent = random.Random(1), ["start"]
    for round in range(4):
        for number, tab in enumerate(tabs):
            sent.append(f"{round}.{number}")
            tab.say(sent[-1])
        time.sleep(chance.uniform(0, 0.15))  # So that some land just as a turn ends.
    for tab in tabs:
        tab.sync()

    stored = carla.settled(first.conversation)
    assert sorted(text_of(message) for message in stored if message["role"] == "user") == sorted(sent)
    assert {message["status"] for message in stored} == {"complete"}
    turns = [[m["role"] for m in group] for _, group in groupby(stored, lambda message: message["workflowId"])]
    assert all(roles == ["user"] * (len(roles) - 1) + ["assistant"] and len(roles) > 1 for roles in turns), turns
    for tab in tabs:
        tab.wait(lambda tab=tab: essence(tab.messages) == stored and not tab.turn)


def test_one_client_id_sent_everywhere_at_once_makes_one_conversation(carla, pair, provider):
    prompt = provider.script("Once.")
    tabs = [carla.tab(server) for server in (pair.near, pair.far) * 3]
    for tab in tabs:
        tab.say(prompt, clientId="same")
    echoes = [tab.read_until(lambda frame: frame.get("data", {}).get("clientId") == "same") for tab in tabs]
    assert len({echo["data"]["id"] for echo in echoes}) == len(carla.conversations()) == 1
    assert outline(carla.settled(tabs[0].conversation))[1:] == [("assistant", "complete", "Once.")]
    assert provider.plays(prompt) == 1


def test_a_live_tool_that_outlasts_the_lease_runs_once(carla, pair, provider):
    gate = provider.gate()
    tab = carla.tab().say(provider.script(Call("record", text="once", gate=gate)))
    gate.wait_for_arrival()
    with pytest.raises(TimeoutError):
        tab.ending(timeout=LEASE_SECONDS + 1.5)
    gate.open()
    assert tab.ending() == "completed" and carla.entries() == ["once"]
