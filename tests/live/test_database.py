"""A database server: its restarts, its locks, and the connections that the site holds to it."""

from contextlib import closing
from operator import sub

import pytest

from tests.live.conftest import LEASE_SECONDS
from tests.live.test_tasks import make_due, schedule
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
    for server in (pair.near, pair.far):  # A pool tries again after longer and longer pauses.
        eventually(lambda server=server: carla.api("GET", "session/", server=server).status == 200)
    stored = carla.settled(tab.conversation)
    # An outage that outlasts the lease is a crash, as far as other processes can tell.
    assert outline(stored)[1] == ("assistant", "complete", "Before and during.") or stored[1]["status"] == "interrupted"
    for each in (tab, far):
        each.wait(lambda each=each: essence(each.messages) == stored and not each.turn)
    assert late.ask("Sent twice", clientId="c") == "ok" and tab.ask("x") == "ok"


def test_answers_that_end_while_the_database_is_read_only_are_stored_once_it_is_not(pair, join, provider):
    gate, database = provider.gate(), pair.site.database
    with pair.site.server(chat={"LEASE_SECONDS": 60}) as server:
        person = join(server)
        tabs = [person.tab(kind="notebook").say(provider.script("Before", gate, " and during.")) for _ in range(9)]
        gate.wait_for_arrival(len(tabs))
        send = f"project/scopes/{person.scopes['project']}/messages/"
        with database.read_only():
            gate.open()
            for tab in tabs:
                tab.wait_for_text("and during.")
            refusal = person.api("POST", send, {"content": "x"})
            assert (refusal.status, refusal.json["status"]) == (503, "unavailable")
            assert person.tab().refused("message", content="x")["status"] == "unavailable"
            assert person.stored(tabs[0].conversation)[-1]["status"] == "streaming"
        assert [(tab.ending(), tab.text) for tab in tabs] == [("completed", "Before and during.")] * len(tabs)
        assert person.tab().ask("x") == "ok"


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


def test_a_row_that_someone_holds_delays_no_other_turn_or_task(carla, pair, provider):
    gate, site = provider.gate(), pair.site
    held, other = (carla.tab().say(provider.script("Before", gate, " after", provider.gate())) for _ in range(2))
    for tab in (held, other):
        tab.wait_for_text("Before")
    planned, task = schedule(carla, provider, "Due")
    turn = site.execute(f"SELECT id FROM chat_scopes_turn WHERE uuid = '{held.turn}'")[0][0]
    with closing(site.database.connect(site.database_name)) as connection, connection.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute(f"SELECT id FROM chat_scopes_turn WHERE id = {turn} FOR UPDATE")
        # The other's lease outruns the held one's by more than a lease, so upkeep has found that one expired.
        lease = "(SELECT lease_until FROM chat_scopes_turn WHERE uuid = '{}')".format
        both = f"SELECT {lease(other.turn)}, {lease(held.turn)}"
        eventually(lambda: sub(*site.execute(both)[0]).total_seconds() > LEASE_SECONDS + 2)
        make_due(site, task)
        assert planned.ending() == "completed"
    gate.open()
    other.wait_for_text("Before after")
    assert other.stop().ending() == "stopped"
    held.stop()


HOST_CODE = """
import os
from django.db import connection
from django.utils import timezone
from chat_scopes.policy.scopes import get_kind
from chat_scopes.store import leases
from chat_scopes.store.database import with_connection
from tests.site.workshop import access
from tests.site.workshop.models import Topic

Topic.objects.get_or_create(slug="sliced")
access.topics_for = lambda user: Topic.objects.filter(slug="sliced")[:5]
print("sliced", get_kind("topic").find(None, "sliced").pk)
clock = Topic.objects.annotate(now=leases.Now()).first().now
print("hours from UTC", round((clock - timezone.now()).total_seconds() / 3600))

def session():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()" if connection.vendor == "postgresql" else "SELECT connection_id()")
        return cursor.fetchone()

parents = {with_connection(session) for _ in range(10)}
if not os.fork():
    print("shared with a child", with_connection(session) in parents, flush=True)
    os._exit(0)
os.wait()
"""


def test_slices_clocks_and_forks(pair):
    lines = set(pair.site.manage("shell", "-v0", "-c", HOST_CODE).splitlines())
    assert lines == {"sliced sliced", "hours from UTC 0", "shared with a child False"}
