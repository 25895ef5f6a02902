"""Several authors at once, on the runtime's threads: whose turn is next, and what becomes of one who must leave."""

import asyncio
import json
import random
import re
import threading
from contextlib import suppress
from itertools import pairwise

import pytest

from chat_scopes import ApprovalRequest, Refused, service
from chat_scopes.models import Conversation, Job, Message, Task
from chat_scopes.runtime import process
from chat_scopes.service import schedules, stopping
from chat_scopes.upkeep import rounds
from tests.support.poller import Poller
from tests.support.transcript import essence
from tests.support.waiting import PATIENCE, eventually
from tests.team import people
from tests.unit.conftest import texts, tools

configure, project, team, threads, user = people.configure, people.project, people.team, people.threads, people.user


@pytest.fixture
def gate(threads, configure, monkeypatch):
    """The agent names its user and its prompt. It asks for approval on "publish", and waits for the gate on "wait"."""
    gate = threading.Event()

    async def agent(context):
        yield f"{context.user}: {'decided' if context.decisions else '+'.join(context.prompt.split())}"
        while "wait" in context.prompt and not gate.is_set():  # noqa: ASYNC110 (Another thread sets it.)
            await asyncio.sleep(0.005)
        if "publish" in context.prompt:
            yield ApprovalRequest(id="1", name="publish")

    configure(agent=agent, MAX_MESSAGES_PER_MINUTE=1000)
    monkeypatch.setattr(stopping, "GRACE_SECONDS", PATIENCE)  # A slow runner still stores its own text.
    return gate


def at_rest(member):
    member.do(service.wait, timeout=30)
    return texts(member)[1:]


def poller(member):
    return Poller(lambda *request: member.api(*request).json(), member.scope.pk, member.conversation_id)


def leave(team, how):
    {
        "removed": lambda: team.alice.do(service.unshare, "bruno"),
        "made a reader": lambda: team.alice.do(service.share, "bruno", "reader"),
        "erased": lambda: service.erase_user(team.bruno.user),
        "deleted": team.bruno.user.delete,
    }[how]()


def test_each_author_is_answered_in_order_and_as_themselves(gate, team):
    team.alice.send("wait")
    (tab := poller(team.carla)).wait_for_text("alice")
    team.bruno.send("b1"), team.bruno.send("b2"), team.alice.note("note"), team.alice.send("a"), team.bruno.send("b3")
    gate.set()
    assert at_rest(team.carla) == [
        *("wait", "alice: wait", "b1", "b2", "bruno: b1+b2", "note", "a", "alice: a", "b3", "bruno: b3")
    ]
    stored = team.carla.api("GET", "C/messages/").json()["results"]
    tab.wait(lambda: essence(tab.messages) == stored and not tab.turn)


@pytest.mark.parametrize("reply", ["approves", "writes on"])
def test_only_its_author_ends_the_wait_for_a_call(reply, gate, team):
    call = tools(team.alice.ask("publish"))[0]["toolCallId"]
    team.alice.note("her note"), team.bruno.note("his note")
    assert team.bruno.send("b").workflow_id is None and team.alice.messages[2].status == "awaiting_approval"
    assert [service.list_conversations(each.user).results[0].waiting for each in (team.alice, team.bruno)] == [
        True,
        False,
    ]
    if reply == "approves":
        team.alice.do(service.decide, call, True)
        assert at_rest(team.alice)[2:] == ["alice: decided", "her note", "his note", "b", "bruno: b"]
    else:
        team.alice.send("a")
        assert at_rest(team.alice)[2:] == ["her note", "his note", "b", "bruno: b", "a", "alice: a"]
        assert tools(team.alice.messages[2])[0]["state"] == "denied"


def test_a_stop_holds_back_no_other_members_prompt(gate, team):
    team.alice.send("wait"), team.bruno.send("b")
    assert team.bruno.do(service.force_unlock) and at_rest(team.alice)[-2:] == ["b", "bruno: b"]


@pytest.mark.parametrize("doing", ["wait", "publish"])
@pytest.mark.parametrize("how", ["removed", "made a reader", "lost the scope", "erased", "deleted"])
def test_one_who_can_no_longer_write_holds_nothing_up(how, doing, gate, team, project):
    alice, bruno = team.alice, team.bruno
    bruno.do(schedules.create_task, "Later", cron="0 9 * * *")
    bruno.send(doing)
    if doing == "publish":
        bruno.do(service.wait)
    else:
        poller(alice).wait_for_text("bruno")
        bruno.send("skipped")
    alice.send("a")
    if how == "lost the scope":
        project.members.remove(bruno.user)
        gate.set(), rounds.clean_up()
    else:
        leave(team, how)
    eventually(lambda: texts(alice)[-2:] == ["a", "alice: a"])
    assert not Task.objects.filter(paused=False) and Conversation.objects.get().queued == 0
    if how in ("erased", "deleted"):
        assert at_rest(alice) == ["a", "alice: a"]
    elif doing == "publish":
        assert tools(alice.messages[2])[0]["state"] == "denied"
    else:
        assert (alice.messages[3].text, alice.messages[3].status) == ("skipped", "stopped")
        assert how == "lost the scope" or alice.messages[2].status == "stopped"


@pytest.mark.parametrize("how", ["removed", "made a reader", "erased", "deleted"])
def test_the_answer_that_follows_a_leaving_members_is_not_stopped(how, gate, team):
    """The gate keeps it running until the member has left."""
    team.bruno.send("wait"), team.alice.send("wait too")
    leave(team, how)
    gate.set()
    assert at_rest(team.alice)[-1] == "alice: wait+too" and team.alice.messages[-1].status == "complete"


@pytest.mark.parametrize("how", ["erased", "deleted"])
def test_erasing_words_that_came_after_a_running_answer_does_not_stop_it(how, gate, team):
    team.alice.send("wait")
    (tab := poller(team.carla)).wait_for_text("alice")
    team.bruno.note("note"), team.bruno.send("b"), team.alice.send("a")
    tab.wait(lambda: len(tab.messages) == 6)
    leave(team, how)
    tab.wait(lambda: len(tab.messages) == 4 and tab.turn and not tab.replayed)
    gate.set()
    assert at_rest(team.alice) == ["wait", "alice: wait", "a", "alice: a"]
    assert {message.status for message in team.alice.messages} == {"complete"}
    stored = team.carla.api("GET", "C/messages/").json()["results"]
    tab.wait(lambda: essence(tab.messages) == stored and not tab.turn)


def test_erasing_words_that_came_after_a_waiting_call_does_not_decline_it(gate, team):
    (call,) = tools(team.alice.ask("publish"))
    team.bruno.send("b"), leave(team, "erased")
    team.alice.do(service.decide, call["toolCallId"], True)
    assert at_rest(team.alice) == ["publish", "alice: publish", "alice: decided"]


def test_a_turn_that_asks_just_as_its_member_is_removed_leaves_no_call_waiting(gate, team, monkeypatch):
    def finish_first(workflow_id):
        gate.set(), team.alice.do(service.wait, timeout=30)

    monkeypatch.setattr(process.current().bus, "request_stop", finish_first)
    team.bruno.send("wait publish")
    poller(team.alice).wait_for_text("bruno")
    leave(team, "removed")
    assert team.alice.messages[-1].status == "stopped" and not Job.objects.filter(state="awaiting_approval")


def test_a_task_is_not_held_up_for_good_by_the_call_of_one_who_has_lost_the_scope(gate, team, project):
    team.alice.do(schedules.create_task, "due", cron="0 9 * * *")
    team.bruno.ask("publish")
    project.members.remove(team.bruno.user)
    schedules.fire(Task.objects.get()), rounds.clean_up(), schedules.fire(Task.objects.get())
    assert at_rest(team.alice)[-1] == "alice: due"


def test_open_tabs_hear_of_a_change_of_members_and_a_removed_ones_get_nothing_more(gate, team):
    streams = [iter(member.api("GET", "C/events/")) for member in (team.bruno, team.carla)]
    for stream in streams:
        assert any(b"history_complete" in piece for piece in stream)
    team.alice.do(service.unshare, "carla")
    team.alice.note("Afterwards")
    assert any(b'"type":"info"' in piece for piece in streams[0])
    (last,) = map(json.loads, re.findall(rb"data: (.*)", b"".join(streams[1])))
    assert (last["type"], last["status"]) == ("chat_closed", "removed")
    team.alice.do(service.delete)
    assert b"deleted" in b"".join(streams[0])


@pytest.mark.parametrize("seed", range(2))
def test_whatever_two_writers_do_the_branch_stays_whole_and_each_turn_is_its_authors(seed, gate, team):
    chance = random.Random(seed)

    def any_own(member):
        return chance.choice([message.id for message in member.messages if message.own] or [0])

    def decide(member):
        for call in (call for message in member.messages for call in tools(message)):
            with suppress(Refused):
                member.do(service.decide, call["toolCallId"], chance.random() < 0.5)

    moves = [lambda member: member.send(chance.choice(["hi", "wait", "publish"]))] * 4 + [
        lambda member: member.note("note"),
        lambda member: member.do(service.force_unlock),
        lambda member: member.do(service.retry),
        lambda member: member.do(service.continue_answer),
        lambda member: member.do(service.withdraw, any_own(member)),
        lambda member: member.do(service.edit, any_own(member), "edited"),
        lambda member: member.do(service.select, chance.choice(Message.objects.values_list("pk", flat=True))),
        lambda member: (gate.set(), member.do(service.wait), gate.clear()),
        decide,
    ]
    for _ in range(60):
        with suppress(Refused):
            chance.choice(moves)(chance.choice([team.alice, team.bruno]))
    gate.set()
    team.alice.do(service.wait)
    conversation = Conversation.objects.get()
    branch = list(conversation.messages.exclude(position=None).order_by("position"))
    assert [message.position for message in branch] == list(range(conversation.length))
    assert [message.parent_id for message in branch[1:]] + [conversation.head_id] == [message.pk for message in branch]
    assert conversation.queued == sum(message.status == "queued" for message in branch)
    for before, message in pairwise(branch):
        if message.role == "assistant":
            assert not before.is_note and message.turn.actor == (before.author or before.turn.actor)
