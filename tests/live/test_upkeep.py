"""A site with one process at a time: bounded recovery, and the upkeep command."""

import signal
import time

import pytest

from tests.support.script import Call
from tests.support.site import Site
from tests.support.transcript import outline, parts_of
from tests.support.waiting import eventually

LEASE_SECONDS = 3


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    with Site(tmp_path_factory.mktemp("upkeep"), provider, chat={"LEASE_SECONDS": LEASE_SECONDS}) as site:
        yield site


def test_a_turn_that_kills_every_process_is_given_up(site, join, provider):
    gate = provider.gate()
    with site.server() as server:
        person = join(server)
        tab = person.tab().say(provider.script(gate, afterwards=[gate]))
        conversation = tab.expect("connected")["conversationId"]
        for attempt in (1, 2, 3):
            gate.wait_for_arrival(attempt)  # The new process gets here with no request made to it.
            server.restart()
        answers = person.settled(conversation, "interrupted")[1:]
        assert [answer["error"]["status"] for answer in answers] == ["turn_interrupted"] * 3
        assert person.tab().ask(provider.script("Fine."), conversationId=conversation) == "Fine."
        assert len(gate.arrivals) == 3


@pytest.mark.parametrize("program", ["daphne", "uvicorn"])
def test_a_deploy_saves_the_text_and_does_not_wait_for_the_lease(site, join, provider, program):
    with site.server(program, chat={"LEASE_SECONDS": 600}) as server:
        person = join(server)
        tab = person.tab().say(provider.script("Half", provider.gate()))
        tab.wait_for_text("Half")
        server.stop(signal.SIGTERM)
        server.start()
        answers = outline(person.settled(tab.conversation))[1:]
    assert answers == [("assistant", "interrupted", "Half"), ("assistant", "complete", "ok")]


@pytest.fixture(scope="module")
def passive(site):
    with site.server(chat={"UPKEEP": False, "MAX_CONTINUATIONS": 0}) as server:
        yield server


def test_without_upkeep_the_command_or_a_stop_frees_a_dead_turn(site, passive, join, provider):
    person, gate = join(passive), provider.gate()
    tabs = [person.tab().say(provider.script("Half", Call("record", text="x", gate=gate))) for _ in range(3)]
    gate.wait_for_arrival(3)
    sent, stopped, left = (tab.expect("connected")["conversationId"] for tab in tabs)
    passive.restart()
    eventually(
        lambda: not site.execute("SELECT id FROM chat_scopes_turn WHERE live_for_id AND lease_until >= datetime()")
    )

    person.tab().say("queued", conversationId=sent).sync()
    person.tab().stop(conversationId=stopped).expect("unlocked")
    assert outline(person.stored(stopped))[1:] in ([("assistant", end, "Half")] for end in ("stopped", "interrupted"))

    assert person.stored(left)[-1]["status"] == "streaming"
    site.manage("chat_scopes_upkeep", chat={"MAX_CONTINUATIONS": 0})
    assert outline(person.stored(left))[1:] == [("assistant", "interrupted", "Half")]
    assert outline(person.stored(sent))[2:] == [("user", "complete", "queued"), ("assistant", "complete", "ok")]


def test_the_command_runs_a_due_task_to_its_end_and_prunes_by_age(site, passive, join, provider):
    person, prompt = join(passive), provider.script(Call("record", text="scheduled"), "Checked.")
    old, tab = person.tab(), person.tab()
    old.ask("x")
    tab.say(provider.script(Call("schedule_task", prompt=prompt, cron="0 9 1 1 *", time_zone="UTC"))).ending()
    person.post(tab.conversation, f"approvals/{parts_of(tab.answer, 'tool')[0]['toolCallId']}", {"approved": True})
    tab.ending()
    eventually(lambda: all(row["title"] for row in person.conversations()))
    # As after three years of downtime.
    site.execute("UPDATE chat_scopes_task SET due_at = due_at - 3 * 365 * 86400000")
    aged = old.conversation.replace("-", "")
    site.execute(f"UPDATE chat_scopes_conversation SET updated_at = '2001-01-01 00:00:00' WHERE uuid = '{aged}'")

    site.manage("chat_scopes_upkeep", "--prune-days", "30")
    assert outline(person.stored(tab.conversation))[3:] == [
        ("user", "complete", prompt),
        ("assistant", "complete", "Checked."),
    ]
    assert [row["conversationId"] for row in person.conversations()] == [tab.conversation]
    (task,) = person.get(f"conversations/{tab.conversation}/tasks/")["results"]
    assert task["nextRuns"][0] > time.time() * 1000 and person.entries() == ["scheduled"]
    old.expect("chat_closed")
