"""The agent or a user asks for a person, one of them takes the conversation, and the agent keeps quiet."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.db import connections
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent, Tool

from chat_scopes import Refused, ToolCall, TurnContext, service, signals
from chat_scopes.models import Conversation, HandOver, Task, Turn
from chat_scopes.service import inbox, schedules
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.toolsets import hand_over_tool
from chat_scopes.upkeep import rounds
from tests.team import people, test_queues
from tests.team.people import received
from tests.team.test_queues import at_rest, poller
from tests.unit import conftest as unit
from tests.unit.conftest import refusal, tools

configure, project, team, threads, user = people.configure, people.project, people.team, people.threads, people.user
bosses, gate, parrot = people.bosses, test_queues.gate, unit.parrot

HAND_OVER = call("hand_over", reason="REASON")


@pytest.fixture(autouse=True)
def wired(configure):
    configure(hand_over_to=people.on_duty)


def put(member, paused, **more):
    return member.api("PUT", "C/agent/", {"paused": paused, **more}).status_code


def listed(member, query=""):
    return member.api("GET", f"conversations/?{query}").json()["results"]


def answering(member):
    detail = member.api("GET", "C/").json()
    return (detail["takenBy"] or {"id": "nobody yet"})["id"] if detail["agentPaused"] else "the agent"


@pytest.mark.parametrize("backend", ["pydantic-ai", "langgraph", "generator"])
def test_the_agent_hands_over_and_on_its_return_knows_what_was_said(backend, team, bosses, configure):
    async def generator(context):
        while isinstance(step := model._next_step([context])[0], ToolCall):
            yield (made := ToolCall(id="1", name=step.name, input=step.input))
            yield await hand_over_tool().run(context, made)
        yield step

    llm = ChatOpenAI(model="unused", api_key="key")
    graph = create_agent(llm, hand_over_tool().for_langgraph(), context_schema=TurnContext)
    configure(agent={"pydantic-ai": Agent(), "langgraph": graph, "generator": generator}[backend])
    alice, (first, second) = team.alice, bosses
    model = alice.model = ScriptedModel(HAND_OVER, "Someone will come.", "Back.", HAND_OVER, "Nobody is there.")
    assert put(first, True) == 404
    with received(signals.hand_over_requested) as sent:
        (asked,) = tools(alice.ask("Harbour"))
    assert (asked["state"], asked["label"], answering(alice)) == ("done", "Ask for a person", "nobody yet")
    assert [(each["reason"], each["people"]) for each in sent] == [("REASON", [first.user, second.user])]

    (entry,) = listed(second, "marked=true")
    assert (entry["waiting"], entry["canTake"], entry["role"], entry["handOver"]["reason"]) == (
        True,
        True,
        None,
        "REASON",
    )
    assert inbox.count_marked(second.user) == 1 and listed(second, "q=Harbour") == []
    assert {second.api("GET", f"C/{route}").status_code for route in ("", "messages/", "poll/")} == {404}
    assert second.api("GET", "S/conversations/").json()["results"] == [] and put(second, False) == 404
    assert not listed(alice)[0]["waiting"] and "REASON" not in json.dumps(listed(team.bruno))

    assert (put(first, True), put(first, True), put(alice, True)) == (204, 204, 204) and answering(
        team.carla
    ) == "boss1"
    late = second.api("PUT", "C/agent/", {"paused": True})
    assert (late.status_code, late.json()["message"]) == (409, "Maria Meier has taken over already.")
    assert listed(second) == [] and listed(first)[0]["role"] == "writer"
    for member, text in ((first, "A person here."), (alice, "Thank you.")):
        receipt = member.send(text)
        assert (receipt.workflow_id, receipt.message.status) == (None, "complete")
    assert (put(team.carla, False), put(first, False), answering(alice)) == (403, 204, "the agent")
    assert alice.ask("And now?").text == "Back." and "Thank you." in str(model.requests[-1])
    assert '"name": "Maria Meier", "text": "A person here."' in str(model.requests[-1])

    User.objects.filter(username__startswith="boss").update(is_active=False)
    assert tools(alice.ask("Again"))[0]["state"] == "failed" and answering(alice) == "the agent"
    assert put(alice, True) == 409


def test_a_pause_stops_the_answer_and_leaves_the_queue_to_the_person(gate, team, bosses):
    alice, tab = team.alice, poller(team.carla)
    alice.send("wait")
    tab.wait_for_text("alice")
    team.bruno.send("queued")
    assert put(team.carla, True) == 403 and put(team.bruno, True, reason="x" * 2001) == 413
    heard = len(tab.frames)
    assert put(team.bruno, True, reason="Urgent") == 204
    tab.wait(lambda: any(frame["type"] == "info" for frame in tab.frames[heard:]))
    assert at_rest(alice) == ["wait", "alice: wait", "queued"]
    assert [message.status for message in alice.messages[2:]] == ["stopped", "complete"]
    assert listed(bosses[0])[0]["handOver"]["requestedBy"]["id"] == "bruno"


def test_a_pause_stops_the_answer_of_its_moment_however_long_the_notifying_takes(gate, team, bosses):
    def meanwhile(**fields):
        alice.do(service.wait, timeout=30)
        alice.do(service.resume_agent), alice.send("wait again")

    alice = team.alice
    alice.send("wait")
    signals.hand_over_requested.connect(meanwhile)
    team.bruno.do(service.pause_agent)
    signals.hand_over_requested.disconnect(meanwhile)
    gate.set()
    assert at_rest(alice)[-1] == "alice: wait+again"
    assert [message.status for message in alice.messages[2:]] == ["stopped", "complete", "complete"]


def test_nothing_starts_a_turn_while_the_agent_is_paused(threads, team, bosses, parrot, configure):
    alice = team.alice
    alice.ask("Hello")
    task = alice.do(schedules.create_task, "Due", cron="0 9 * * *")
    alice.do(service.pause_agent)
    again = [(service.retry,), (service.edit, alice.messages[1].id, "Other")]
    assert (
        {refusal(alice.do, *each) for each in again}
        == {refusal(schedules.run_task, alice.user, task.id)}
        == {"conflict"}
    )
    schedules.fire(Task.objects.get())
    assert "paused" in schedules.get_task(alice.user, task.id).hold_reason and len(alice.messages) == 3
    configure(MAX_TOKENS_PER_DAY=0)
    prompt = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Anyone?"}]}
    stream = b"".join(alice.api("POST", "S/ai-sdk/", {"id": str(alice.conversation_id), "messages": [prompt]}))
    assert b'"finish"' in stream and alice.messages[-1].text == "Anyone?" and Turn.objects.count() == 1
    configure(MAX_TOKENS_PER_DAY=10**6)
    alice.do(service.resume_agent), schedules.fire(Task.objects.get())
    assert alice.do(service.wait, timeout=30).text == "Due #2"


def test_no_call_waits_while_the_agent_is_paused(team, bosses, configure):
    configure(agent=Agent(tools=[Tool(lambda: "Published.", name="publish", requires_approval=True)]))
    alice = team.alice
    alice.model = ScriptedModel(call("publish"), [HAND_OVER, call("publish")], "Back.")
    alice.ask("Publish")
    alice.do(service.pause_agent), alice.do(service.resume_agent)
    assert tools(alice.messages[2])[0]["state"] == "denied"
    answer = alice.ask("Both")
    assert (answer.status, [part["state"] for part in tools(answer)]) == ("stopped", ["done", "interrupted"])
    alice.do(service.resume_agent)
    assert alice.ask("Hello").text == "Back."


def test_of_two_takers_at_once_one_gets_it(threads, team, bosses):
    team.alice.do(service.pause_agent)
    together = threading.Barrier(2)

    def take(boss):
        together.wait()
        try:
            return boss.do(service.pause_agent)
        except Refused as late:
            return late.status
        finally:
            connections.close_all()

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(take, bosses))
    taker = bosses[outcomes.index(None)].user.username
    assert set(outcomes) == {None, "conflict"} and answering(team.alice) == taker
    assert [member.id for member in team.alice.do(service.list_members)] == ["alice", "bruno", "carla", taker]


@pytest.mark.parametrize("how", ["left", "made a reader", "lost the scope", "erased", "deleted"])
def test_it_waits_again_when_the_person_can_no_longer_write(how, team, bosses, project):
    alice, (first, second) = team.alice, bosses
    alice.do(service.pause_agent), first.do(service.pause_agent)
    with received(signals.hand_over_requested) as sent:
        {
            "left": lambda: first.do(service.unshare, first.user),
            "made a reader": lambda: alice.do(service.share, first.user, "reader"),
            "lost the scope": lambda: (project.members.remove(first.user), rounds.clean_up()),
            "erased": lambda: service.erase_user(first.user),
            "deleted": first.user.delete,
        }[how]()
    assert answering(alice) == "nobody yet" and listed(second)[0]["waiting"]
    assert [each["people"] for each in sent] == [[second.user]]


def test_a_member_on_duty_can_take_it_and_steps_in_at_once_if_there_is_nobody_else(team, bosses, project):
    alice, (first, second) = team.alice, bosses
    alice.do(service.share, first.user, "reader"), first.do(inbox.mark_read), alice.do(service.pause_agent)
    (entry,) = listed(first, "marked=true")
    assert (entry["role"], entry["waiting"], first.do(service.describe).can_take) == ("reader", True, True)
    assert (put(first, True), put(first, False)) == (204, 204)
    project.members.remove(second.user)
    assert put(first, True) == 204 and answering(alice) == "boss1"


def test_the_admin_shows_who_asked_and_hands_back(team, bosses, admin_client):
    team.bruno.do(service.pause_agent, reason="<Urgent>")
    key, base = Conversation.objects.get().pk, "/admin/chat_scopes/conversation/"
    assert all(shown in admin_client.get(f"{base}{key}/change/").text for shown in ("&lt;Urgent&gt;", "Nobody yet"))
    assert admin_client.get(f"{base}?state=handed_over").context["cl"].result_count == 1
    admin_client.post(base, {"action": "hand_back", "_selected_action": key})
    assert answering(team.alice) == "the agent"
    assert admin_client.get(f"{base}?state=handed_over").context["cl"].result_count == 0


def test_the_reason_goes_with_whoever_gave_it_and_the_request_with_its_conversation(team, bosses):
    team.bruno.do(service.pause_agent, reason="GONE")
    team.bruno.do(service.unshare, "bruno"), team.bruno.user.delete()
    assert [(each["handOver"]["requestedBy"]["id"], each["handOver"]["reason"]) for each in listed(bosses[0])] == [
        ("alice", "")
    ]
    Conversation.objects.update(updated_at=Conversation.objects.get().created_at.replace(year=2001))
    assert rounds.prune(30) == 1 and not HandOver.objects.exists()
