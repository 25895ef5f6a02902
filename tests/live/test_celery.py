"""Turns on a real Celery worker."""

import base64
import json
from contextlib import contextmanager

import pytest

from tests.live.conftest import LEASE_SECONDS
from tests.support.script import Call
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.transcript import essence, outline, text_of
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def broker():
    with Redis() as own:
        yield own


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider, postgresql, broker):
    services = {"database": postgresql, "redis": broker, "broker": broker}
    with Site(tmp_path_factory.mktemp("celery"), provider, chat={"LEASE_SECONDS": LEASE_SECONDS}, **services) as site:
        site.worker(wait=False), site.server(wait=False)
        yield site


@pytest.fixture
def worker(site):
    return site.processes[0].start()


@pytest.fixture
def server(site, worker):
    return site.processes[1].start()


@contextmanager
def intercepted(broker, worker):
    """Take the worker down, so that deliveries wait in the broker's list."""
    worker.kill()
    with broker.client() as client:
        yield client
    worker.start()


def test_the_worker_streams_calls_tools_and_stops(alice, worker, provider):
    tab = alice.tab().say(provider.script(Call("record", text="x"), "Shown", provider.gate()))
    tab.wait_for_text("Shown")
    assert tab.stop().ending() == "stopped" and tab.text == "Shown"
    assert alice.lever("entries") == [{"text": "x", "process": worker.pid}]
    assert tab.ask("x") == "ok" and essence(tab.messages) == alice.stored(tab.conversation)


def test_one_worker_process_carries_many_turns(server, join, provider):
    gate, people = provider.gate(), [join(server) for _ in range(4)]
    tabs = [person.tab().say(provider.script(gate, "Done.")) for person in people for _ in range(10)]
    gate.wait_for_arrival(40)
    gate.open()
    assert {(tab.ending(), tab.text) for tab in tabs} == {("completed", "Done.")}


def test_only_an_id_travels_and_repeats_and_losses_do_no_harm(alice, broker, worker, provider):
    prompts = {name: provider.script(Call("record", text=name)) for name in ("repeated", "lost", "stopped")}
    tabs = {}
    with intercepted(broker, worker) as queue:
        deliveries = {}
        for name, prompt in prompts.items():
            tabs[name] = alice.tab().say(prompt)
            deliveries[name] = eventually(lambda: queue.lpop("celery"))
        arguments, keywords, _ = json.loads(base64.b64decode(json.loads(deliveries["repeated"])["body"]))
        assert (len(arguments), keywords) == (1, {}) and prompts["repeated"] not in str(arguments)
        assert tabs["stopped"].stop().ending() == "stopped"
        queue.lpush("celery", *[deliveries["repeated"]] * 3, deliveries["stopped"])
    assert [tabs[name].ending() for name in ("repeated", "lost")] == ["completed"] * 2
    assert sorted(alice.entries()) == ["lost", "repeated"]
    assert [provider.plays(prompt) for prompt in prompts.values()] == [1, 1, 0]


def test_a_turn_sent_while_the_broker_is_down_runs_when_it_is_back(alice, broker, provider):
    broker.kill()
    try:
        tab = alice.tab().say(provider.script("Late."))
        tab.expect("message")
    finally:
        broker.start()
    assert (tab.ending(), tab.text) == ("completed", "Late.")


def test_restarting_every_web_process_interrupts_nothing(alice, server, provider):
    gate = provider.gate()
    prompt = provider.script("Before", gate, " and after.")
    before = alice.tab().say(prompt)
    before.wait_for_text("Before")
    server.restart()
    after = alice.tab().load(before.conversation)
    assert after.expect("connected")["workflowId"] == before.turn
    gate.open()
    assert (after.ending(), after.text, provider.plays(prompt)) == ("completed", "Before and after.", 1)


def test_a_killed_workers_turn_is_continued(alice, worker, provider):
    tab = alice.tab().say(provider.script("Half", Call("record", text="once", gate=provider.gate())))
    eventually(alice.entries)
    worker.restart()
    assert [tab.ending(), tab.ending()] == ["turn_interrupted", "completed"]
    assert outline(tab.messages)[1:] == [("assistant", "interrupted", "Half"), ("assistant", "complete", "ok")]
    assert alice.entries() == ["once"]


def test_a_worker_that_is_asked_to_stop_finishes_its_turns_first(alice, worker, provider):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Before", gate, Call("record", text="x"), " and after."))
    tab.wait_for_text("Before")
    worker.child.terminate()
    eventually(lambda: "Warm shutdown" in worker.log)
    gate.open()
    assert (tab.ending(), tab.text) == ("completed", "Before and after.")
    eventually(lambda: not worker.running)


def test_a_wsgi_process_starts_a_turn_that_outlives_it(site, alice, provider):
    gate = provider.gate()
    with site.server("runserver") as wsgi:
        scope = {"kind": "project", "key": alice.scopes["project"]}
        receipt = alice.lever("send", server=wsgi, content=provider.script(gate, "From WSGI."), **scope)
        gate.wait_for_arrival()
    gate.open()
    assert [text_of(message) for message in alice.settled(receipt["conversationId"])[1:]] == ["From WSGI."]
