"""A database server that restarts, and the connections that the site holds to it."""

import pytest

from tests.support.script import Call
from tests.support.transcript import essence, outline
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("pair", ["postgresql", "mariadb"], indirect=True)


def test_the_next_turn_works_after_a_restart_between_turns(carla, pair, provider):
    tabs = [carla.tab(server) for server in (pair.near, pair.far)]
    for tab in tabs:
        tab.ask(provider.script(Call("record", text="before")))
    pair.site.database.restart()
    for tab in tabs:
        assert tab.ask(provider.script(Call("record", text="after"))) == "done"
    assert carla.entries() == ["before"] * 2 + ["after"] * 2


def test_an_outage_refuses_sends_and_the_running_answer_still_ends(carla, pair, provider):
    gate, database = provider.gate(), pair.site.database
    tab, late = carla.tab().say(provider.script("Before", gate, " and during.")), carla.tab()
    tab.wait_for_text("Before")
    far = carla.tab(pair.far).load(tab.conversation)
    database.stop()
    try:
        gate.open()
        tab.wait_for_text("and during.")
        assert late.refused("message", content="Sent twice", clientId="c")["status"] == "unavailable"
    finally:
        database.start()
    stored = carla.settled(tab.conversation)
    # An outage that outlasts the lease is a crash, as far as other processes can tell.
    assert outline(stored)[1] == ("assistant", "complete", "Before and during.") or stored[1]["status"] == "interrupted"
    for each in (tab, far):
        each.wait(lambda each=each: essence(each.messages) == stored and not each.turn)
    assert late.ask("Sent twice", clientId="c") == "ok" and tab.ask("x") == "ok"


def test_connections_do_not_grow_with_sockets_and_turns(pair, join, provider):
    def connections():
        return pair.site.database.connections(pair.site.database_name)

    gate, people = provider.gate(), [join(pair.near) for _ in range(6)]
    steps = [Call("record", text="x"), gate, "Done."]
    tabs = [person.tab().say(provider.script(*steps)) for person in people for _ in range(10)]
    samples = []
    eventually(lambda: samples.append(connections()) or len(gate.arrivals) == len(tabs))
    gate.open()
    for tab in tabs:
        assert tab.ending() == "completed"
        samples.append(connections())
    assert max(samples) <= 40
