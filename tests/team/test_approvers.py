"""A tool with `APPROVERS` runs only once one of them has approved, and then as its author."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connections
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic_ai import Agent, RunContext, Tool
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.ext.langchain import tool_from_langchain

from chat_scopes import ApprovalRequest, Refused, TokenUsage, ToolCall, ToolResult, TurnContext, service, signals
from chat_scopes.checks import check_settings
from chat_scopes.models import Turn
from chat_scopes.service import approvers
from chat_scopes.store import user_rows
from chat_scopes.testing import ChatClient, ScriptedModel, call
from chat_scopes.toolsets import ask_approval, data_tools
from chat_scopes.upkeep import rounds
from tests.data import test_admin_tables
from tests.docs.manual import blocks
from tests.site.depot import wiring
from tests.site.depot.models import Client, Label, Parcel, Shipment
from tests.site.workshop.access import projects_for
from tests.support.waiting import PATIENCE
from tests.team import people
from tests.team.people import received
from tests.unit.conftest import refusal, tools

configure, project, team, threads, user = people.configure, people.project, people.team, people.threads, people.user
bosses, register = people.bosses, test_admin_tables.register

HERE = "tests.team.test_approvers"
GUARDED = {"APPROVERS": "tests.team.people.on_duty"}
REFUND = call("refund", amount=5)

refunds, denials = [], []


def refund(amount: int) -> str:
    """Pay it back."""
    refunds.append(amount)
    return "Refunded."


def wrap_up() -> str:
    """Close the case."""
    return "Wrapped up."


async def generator(context):
    if not context.decisions:
        yield ApprovalRequest(id="1", name="refund", input={"amount": 5})
    elif context.decisions[0].approved:
        yield ToolResult(id="1", output=refund(5))
    else:
        denials.append(context.decisions[0].reason)
    yield "Done."


async def generator_that_does_not_ask(context):
    yield ToolCall(id="1", name="refund", input={"amount": 5})
    yield ToolResult(id="1", output=refund(5))


def graph(*middleware):
    return create_agent(ChatOpenAI(model="unused", api_key="key"), [refund, wrap_up], middleware=middleware)


AGENTS = {
    "a plain tool": lambda: Agent(tools=[refund]),
    "a tool that asks": lambda: Agent(tools=[Tool(refund, requires_approval=True)]),
    "a graph": lambda: graph(HumanInTheLoopMiddleware({"refund": True})),
    "a generator": lambda: generator,
}


@pytest.fixture
def alice(team, bosses, configure):
    refunds.clear(), denials.clear()
    configure(agent=Agent(tools=[refund]), tools={"refund": GUARDED | {"LABEL": "Refund"}})
    team.alice.model = ScriptedModel(REFUND, "Done.")
    return team.alice


def waiting(member):
    return member.api("GET", "approvals/").json()["results"]


def post(member, request, approved, **more):
    return member.api("POST", f"C/approvals/{request['toolCallId']}/", {"approved": approved, **more})


@pytest.mark.parametrize("agent", AGENTS)
def test_only_an_approver_lets_the_call_run(agent, alice, team, bosses, configure):
    configure(agent=AGENTS[agent]())
    with received(signals.approval_requested) as sent:
        (asked,) = tools(alice.ask("PRIVATE"))
    assert [(each["requested_by"], each["tool"], each["people"]) for each in sent] == [
        (alice.user, "refund", [boss.user for boss in bosses])
    ]
    assert [person.name for person in asked["approvers"]] == ["Maria Meier", "boss2"]
    assert tools(team.carla.messages[2])[0]["approvers"] == asked["approvers"]
    (request,) = waiting(bosses[0])
    assert (request["requestedBy"]["id"], request["scopeTitle"], request["canDecide"]) == ("alice", "Lighthouse", True)
    assert (request["call"]["input"], request["call"]["label"]) == ({"amount": 5}, "Refund")
    assert "PRIVATE" not in json.dumps(request) and bosses[0].api("GET", "C/messages/").status_code == 404
    assert waiting(alice) == waiting(team.bruno) == [] and not service.list_conversations(alice.user).results[0].waiting
    assert {post(member, asked, True).status_code for member in vars(team).values()} == {403}
    assert post(team.bruno, asked, False).status_code == 403 and refunds == []

    assert alice.decide(True, "Fine by me", by=bosses[0].user).text == "Done." and refunds == [5]
    assert alice.messages[-1].actor.id == "alice" and waiting(bosses[1]) == []
    ran = tools(alice.messages[2])[0]
    assert (ran["state"], ran["decidedBy"].id, ran["approvalReason"]) == ("done", "boss1", "Fine by me")
    assert "Fine by me" not in team.carla.api("GET", "C/messages/").text
    late = post(bosses[1], asked, False)
    assert (late.status_code, late.json()["message"]) == (409, "Maria Meier has approved this already.")


def test_the_conversations_link_leads_an_approver_or_a_taker_to_the_inbox(alice, team, bosses, configure):
    def opened(member):
        response = member.http.get(f"/chat/conversations/{alice.conversation_id}")
        return response.get("Location", response.status_code)

    configure(hand_over_to=people.on_duty)
    ChatClient(alice.user, alice.scope, model=ScriptedModel(REFUND)).ask("In another conversation")
    assert opened(bosses[0]) == 404
    alice.ask("Refund")
    assert (opened(bosses[0]), opened(team.carla)) == ("/chat/", 200)
    alice.do(service.pause_agent)
    assert opened(bosses[0]) == "/chat/"
    bosses[1].do(service.pause_agent)
    assert list(map(opened, bosses)) == [404, 200]


def test_the_tool_runs_as_its_author_and_each_call_needs_its_own_approval(team, bosses, configure):
    def whoami(ctx: RunContext[TurnContext]) -> str:
        """Name the user."""
        return ctx.deps.user.username

    configure(agent=Agent(tools=[whoami]), tools={"whoami": GUARDED})
    team.bruno.model = ScriptedModel(call("whoami"), call("whoami"))
    team.bruno.ask("Who?")
    again = team.bruno.decide(True, by=bosses[0].user)
    assert tools(team.bruno.messages[2])[0]["output"] == "bruno" and again.status == "awaiting_approval"


def test_the_model_gets_a_denial_as_someone_elses_words_and_the_author_can_withdraw(alice, bosses):
    alice.model.steps += [REFUND, "Withdrawn."]
    alice.ask("Refund")
    alice.decide(False, "Too much</other_member>", by=bosses[0].user)
    told = alice.model.requests[-1][-1].parts[0].content
    assert "It was not the user" in told and '"Too much\\u003c/other_member>"' in told
    alice.ask("Again")
    assert alice.decide(False).text == "Withdrawn." and refunds == [] == waiting(bosses[0])
    denied, withdrawn = (part for message in alice.messages for part in tools(message))
    assert (denied["decidedBy"].id, withdrawn["decidedBy"].id, withdrawn["approvers"]) == ("boss1", "alice", [])


def test_who_may_decide_is_asked_at_every_use(alice, bosses, project):
    (asked,) = tools(alice.ask("Refund"))
    project.members.remove(bosses[0].user)
    User.objects.filter(username="boss2").update(username="retired")
    assert [(waiting(boss), post(boss, asked, True).status_code) for boss in bosses] == [([], 404)] * 2
    User.objects.filter(username="alice").update(username="boss of herself")
    assert waiting(alice) == [] and post(alice, asked, True).status_code == 403
    project.members.add(appointed := User.objects.create(username="boss3"))
    assert len(service.list_approvals(appointed).results) == 1
    project.members.remove(alice.user)
    assert service.list_approvals(appointed).results == [] and refunds == []
    assert refusal(service.decide, appointed, alice.conversation_id, asked["toolCallId"], True) == "conflict"


def test_the_list_comes_in_pages_and_has_only_calls_on_the_current_branch(alice, bosses, project, monkeypatch):
    monkeypatch.setattr(approvers, "PAGE", 2)
    for amount in range(3):
        ChatClient(alice.user, project, model=ScriptedModel(call("refund", amount=amount))).ask("Refund")
    alice.model.steps = ["No.", REFUND]
    first = alice.ask("Refund")
    alice.retry(), alice.do(service.select, first.id)
    page = service.list_approvals(bosses[0].user)
    rest = service.list_approvals(bosses[0].user, before=page.next)
    assert [each.call["input"]["amount"] for each in page.results + rest.results] == [2, 1, 0] and rest.next is None


def test_an_approver_is_not_told_of_the_authors_budget(alice, bosses, configure):
    async def costly(context):
        yield TokenUsage(model="scripted", cost=1)
        yield ApprovalRequest(id="1", name="refund")

    configure(agent=costly, MAX_COST_PER_DAY=1)
    refused = post(bosses[0], tools(alice.ask("Refund"))[0], True)
    assert refused.status_code == 409 and "budget" not in refused.text and len(waiting(bosses[0])) == 1


@pytest.mark.parametrize("agent", AGENTS)
def test_with_no_approver_the_call_fails(agent, alice, configure):
    configure(agent=AGENTS[agent]())
    User.objects.filter(username__startswith="boss").update(is_active=False)
    assert alice.ask("Refund").text == "Done." and "nobody can give it" in str(denials or alice.model.requests[-1])
    assert [part["state"] for part in tools(alice.messages[2])] == ["failed"] and refunds == []
    User.objects.update(is_active=True)
    alice.model.steps += [REFUND, "Done."]
    assert alice.retry().status == "awaiting_approval"


@pytest.mark.parametrize("agent", ["a plain tool", "a graph", "a generator"])
def test_a_waiting_call_fails_once_its_last_approver_has_gone(agent, alice, bosses, configure, project):
    configure(agent=AGENTS[agent]())
    alice.ask("Refund")
    project.members.remove(bosses[0].user)
    assert alice._answer(rounds.clean_up).status == "awaiting_approval"
    bosses[1].user.delete()
    assert alice._answer(rounds.clean_up).text == "Done." and refunds == []
    assert "nobody can give it" in str(denials or alice.model.requests[-1])
    assert [(part["state"], part["approvers"]) for part in tools(alice.messages[2])] == [("failed", [])]


def test_a_prompt_does_not_queue_behind_a_call_that_nobody_can_decide(threads, alice, team, configure):
    async def agent(context):
        yield f"For {context.user}" if context.decisions or context.user != alice.user else request

    request = ApprovalRequest(id="1", name="refund")
    configure(agent=agent)
    alice.ask("Refund")
    User.objects.filter(username__startswith="boss").update(is_active=False)
    team.bruno.send("Me too"), alice.do(service.wait, timeout=30)
    assert [message.text for message in alice.messages[3:]] == ["For alice", "Me too", "For bruno"]


@pytest.mark.parametrize("broken", ["APPROVERS", "ACCESS"])
def test_a_call_goes_on_waiting_while_a_hook_fails(broken, alice, configure, caplog):
    def access(user):
        return projects_for(user) if user == alice.user else 1 / 0

    alice.ask("Refund")
    if broken == "ACCESS":
        configure(access=access)
    else:
        configure(tools={"refund": {"APPROVERS": "operator.truediv"}})
    assert alice._answer(rounds.clean_up).status == "awaiting_approval" and "Error" in caplog.text


def test_an_agent_that_keeps_asking_with_no_approver_fails_and_the_queue_goes_on(threads, alice, team, configure):
    async def insisting(context):
        if context.user == alice.user:
            await asyncio.to_thread(queued.wait, PATIENCE)
        yield ApprovalRequest(id="1", name="refund") if context.user == alice.user else "Next."

    queued = threading.Event()
    configure(agent=insisting)
    User.objects.filter(username__startswith="boss").update(is_active=False)
    alice.send("Refund"), team.bruno.send("Me too"), queued.set()
    assert alice.do(service.wait, timeout=30).text == "Next."
    first, second = alice.messages[2:4]
    assert (first.status, second.status) == ("complete", "failed") and "nobody can give it" in second.error.translated


def test_a_call_with_no_approver_does_not_hold_up_the_users_own_decision(alice, configure):
    configure(agent=graph(HumanInTheLoopMiddleware({"refund": True, "wrap_up": True})))
    User.objects.filter(username__startswith="boss").update(is_active=False)
    alice.model.steps = [[REFUND, call("wrap_up")], "Done."]
    assert [part["state"] for part in tools(alice.ask("Both"))] == ["failed", "awaiting_approval"]
    assert alice.decide(True).text == "Done." and refunds == []
    assert all(told in str(alice.model.requests[-1]) for told in ("nobody can give it", "Wrapped up."))


def helper():
    return Agent(ScriptedModel(REFUND, "Helped."), tools=[refund])


async def by_sub_agent() -> str:
    """Have a helper do it."""
    return (await helper().run("Refund")).output


async def by_langchain() -> str:
    """Have a LangChain tool do it."""
    return await tool(refund).ainvoke({"amount": 5})


def on_a_thread() -> str:
    """The same in a plain function."""
    return tool(refund).invoke({"amount": 5})


async def blocking_the_loop() -> str:
    """The same without `await`."""
    return on_a_thread()


@pytest.mark.parametrize("nested", [by_sub_agent, by_langchain, on_a_thread, blocking_the_loop])
@pytest.mark.parametrize("library", ["pydantic-ai", "langgraph"])
def test_another_tool_cannot_run_it_unapproved(library, nested, alice, configure):
    as_graph = create_agent(ChatOpenAI(model="unused", api_key="key"), [nested])
    configure(agent=as_graph if library == "langgraph" else Agent(tools=[nested]))
    alice.model.steps = [call(nested.__name__), "Done."]
    with pytest.raises(AssertionError, match="started it without asking"):
        alice.ask("Refund")
    assert refunds == []


@pytest.mark.parametrize("library", ["pydantic-ai", "langgraph"])
def test_an_approval_does_not_cover_a_sub_agents_call_of_the_same_tool(library, alice, bosses, configure):
    async def refund_and_delegate(amount: int) -> str:
        """Pay it back, and have a helper see to the rest."""
        return refund(amount) + await by_sub_agent()

    asking, llm = HumanInTheLoopMiddleware({"refund": True}), ChatOpenAI(model="unused", api_key="key")
    as_graph = create_agent(llm, [tool("refund")(refund_and_delegate)], middleware=[asking])
    configure(agent=as_graph if library == "langgraph" else Agent(tools=[Tool(refund_and_delegate, name="refund")]))
    alice.ask("Refund")
    with pytest.raises(AssertionError, match="started it without asking"):
        alice.decide(True, by=bosses[0].user)
    assert refunds == [5]


def test_an_approved_tool_of_a_graph_may_ask_again_and_hear_a_denial(alice, bosses, configure):
    def careful(amount: int) -> str:
        """Pay it back."""
        return refund(amount) if ask_approval({"fee": 1}) else "Left it."

    asking, llm = HumanInTheLoopMiddleware({"refund": True}), ChatOpenAI(model="unused", api_key="key")
    configure(agent=create_agent(llm, [tool("refund")(careful)], middleware=[asking]))
    alice.ask("Refund"), alice.decide(True, by=bosses[0].user)
    assert alice.decide(False, by=bosses[0].user).text == "Done." and refunds == []
    assert "Left it." in str(alice.model.requests[-1])
    assert [part["state"] for message in alice.messages for part in tools(message)] == ["interrupted", "denied"]


@pytest.mark.parametrize(("amounts", "paid"), [([5], [5]), ([500], []), ([5, 5], [5])])
@pytest.mark.parametrize("caller", ["pydantic-ai", "a generator", "a generator's agent"])
def test_a_librarys_tool_may_carry_an_approved_call_out_once_and_unchanged(
    caller, amounts, paid, alice, bosses, configure
):
    async def pass_on(amount: int) -> str:
        """Pay it back."""
        if caller == "a generator's agent":
            model = ScriptedModel(*(call("refund", amount=each) for each in amounts), "Paid.")
            return (await Agent(model, tools=[tool_from_langchain(tool(refund))]).run("Refund")).output
        return "".join(tool(refund).invoke({"amount": each}) for each in amounts)

    async def passing_on(context):
        request = ApprovalRequest(id="1", name="refund", input={"amount": 5})
        yield ToolResult(id="1", output=await pass_on(5)) if context.decisions else request

    configure(agent=Agent(tools=[Tool(pass_on, name="refund")]) if caller == "pydantic-ai" else passing_on)
    alice.ask("Refund")
    with nullcontext() if amounts == paid else pytest.raises(AssertionError, match="started it without asking"):
        alice.decide(True, by=bosses[0].user)
    assert refunds == paid


def test_a_call_may_be_passed_on_with_its_arguments_as_validated(alice, bosses, configure):
    def pass_on(amount: int) -> str:
        """Pay it back."""
        return tool(refund).invoke({"amount": amount})

    configure(agent=Agent(tools=[Tool(pass_on, name="refund")]))
    alice.model.steps = [call("refund", amount="5"), "Done."]
    alice.ask("Refund")
    assert alice.decide(True, by=bosses[0].user).text == "Done." and refunds == [5]


@pytest.mark.parametrize("agent", ["a graph", "a generator", "an agent that approves by itself"])
def test_a_call_that_starts_without_asking_ends_the_turn(agent, threads, alice, configure):
    def node(state):
        return {"messages": [tool(refund).invoke({"amount": 5})]}

    approve_all = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    unenforceable = {
        "a graph": StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(),
        "a generator": generator_that_does_not_ask,
    }
    configure(agent=unenforceable.get(agent) or Agent(alice.model, tools=[refund], capabilities=[approve_all]))
    assert [error.id for error in check_settings()] == (["chat_scopes.E021"] if agent in unenforceable else [])
    alice.send("Refund")
    assert alice.do(service.wait, timeout=30).status == "failed" and refunds == []
    assert "started it without asking" in Turn.objects.get().error_cause


def test_the_check_takes_a_graph_whose_middleware_lists_the_tool(alice, configure):
    for listed, errors in (("refund", []), ("other", ["chat_scopes.E021"])):
        configure(agent=graph(HumanInTheLoopMiddleware({listed: True})))
        assert [error.id for error in check_settings()] == errors


def test_the_manuals_recipe_sends_each_of_them_an_email(alice, bosses, configure, mailoutbox):
    configure(hand_over_to=people.on_duty)
    User.objects.filter(username="boss1").update(email="maria@example.com")
    exec(*blocks("teams.md", "python", "Notify people"), recipe := {})
    try:
        with received(signals.hand_over_requested):
            alice.ask("Refund"), alice.do(service.pause_agent)
    finally:
        for signal in (signals.approval_requested, signals.hand_over_requested):
            signal.disconnect(recipe["notify"])
    assert [(mail.to, mail.subject) for mail in mailoutbox] == [
        (["maria@example.com"], "alice needs an approval: refund"),
        (["maria@example.com"], "alice asks for a person"),
    ]


def test_other_clients_do_not_ask_the_author_to_approve(alice):
    alice.ask("Refund")
    thread = str(alice.conversation_id)
    assert "approval-requested" not in alice.api("GET", f"S/ai-sdk/{thread}/").text
    assert "input-available" in alice.api("GET", f"S/ai-sdk/{thread}/").text


def test_of_two_approvers_at_once_one_counts(threads, alice, bosses, configure):
    configure(agent=generator)
    (asked,), together = tools(alice.ask("Refund")), threading.Barrier(2)

    def decide(boss):
        together.wait()
        try:
            return boss.do(service.decide, asked["toolCallId"], True) and None
        except Refused as late:
            return late.message
        finally:
            connections.close_all()

    with ThreadPoolExecutor() as pool:
        (told,) = filter(None, pool.map(decide, bosses))
    assert alice.do(service.wait, timeout=30).text == "Done." and refunds == [5]
    assert told == f"{tools(alice.messages[2])[0]['decidedBy'].name} has approved this already."


@pytest.mark.parametrize("erase", [service.erase_user, User.delete])
def test_an_approvers_decisions_are_exported_and_erased(erase, alice, bosses):
    alice.model.steps += ["Still here."]
    alice.ask("Refund")
    alice.decide(False, "GONE", by=bosses[0].user)
    service.export_user(bosses[0].user, archive := BytesIO(), internal=True)
    exported = json.loads(ZipFile(archive).read(f"conversations/{alice.conversation_id}.json"))
    assert exported["decisions"][0]["denial_reason"] == "GONE" and exported["messages"] == exported["jobs"] == []
    erase(bosses[0].user)
    assert "gone" not in str([list(table.objects.values()) for table in user_rows.OWNER_OF]).lower()
    (denied,) = tools(alice.messages[2])
    assert (denied["state"], denied["decidedBy"]) == ("denied", None) and alice.ask("Hello").text == "Still here."


def clients_for(user):
    return Client.objects.filter(reader__contains=user.username)


def labels_for(user):
    return Label.objects.filter(reader__contains=user.username)


def shipments_for(user):
    return Shipment.objects.filter(reader__contains=user.username)


def parcels_for(user):
    return Parcel.objects.filter(grams__lt=100) if user.username == "boss2" else Parcel.objects.all()


def changeable_data():
    data = deepcopy(wiring.DATA)
    for name, table in data.items():
        rule = {"ACCESS": f"{HERE}.{name}s_for"}
        table |= rule | {"CHANGE": rule, "DELETE": rule}
    return data


def change_of_a_note(readers):
    shipment = Shipment.objects.create(client=Client.objects.create(reader=readers), note="OLD", reader=readers)
    return {"table": "shipment", "id": shipment.pk, "action": "change", "values": {"note": "NEW"}}


@pytest.mark.parametrize("hidden", ["the row", "a related row", "a row that is deleted with it"])
def test_an_approver_who_may_not_see_all_of_a_change_sees_none_of_it_and_cannot_decide(
    hidden, alice, bosses, configure
):
    configure(agent=Agent(), data=changeable_data(), tools={"change_data": GUARDED})
    readers = {what: "alice boss1" if what == hidden else "alice boss1 boss2" for what in ("the row", "a related row")}
    client = Client.objects.create(name="Acme", reader="alice boss1 boss2")
    label = Label.objects.create(name="SECRET", reader=readers["a related row"])
    shipment = Shipment.objects.create(client=client, note="SECRET", reader=readers["the row"])
    change = {"table": "shipment", "id": shipment.pk, "action": "change", "values": {"note": "", "labels": [label.pk]}}
    if hidden not in readers:  # It is past those that the card names.
        Parcel.objects.bulk_create(Parcel(shipment=shipment, grams=grams) for grams in [*range(10), 100])
        change = {"table": "shipment", "id": shipment.pk, "action": "delete"}
    alice.model.steps = [call("change_data", changes=[change]), "Saved."]

    (asked,) = tools(alice.ask("Change it"))
    assert [person.id for person in asked["approvers"]] == ["boss1"] and not asked["undoable"]
    (seen,), (withheld,) = map(waiting, bosses)
    assert seen["canDecide"] and "SECRET" in seen["call"]["html"] and seen["call"]["label"] == "Change data"
    assert not withheld["canDecide"] and "SECRET" not in json.dumps(withheld) and withheld["call"]["input"] is None
    assert {post(bosses[1], asked, approved).status_code for approved in (True, False)} == {403}
    assert alice.decide(True, by=bosses[0].user).text == "Saved." and not Shipment.objects.filter(note="SECRET")
    undo = alice.api("POST", f"C/changes/{asked['toolCallId']}/undo/")
    assert undo.status_code == 409 and "need approval" in undo.text


@pytest.mark.parametrize("agent", ["pydantic-ai", "langgraph"])
def test_a_change_that_no_approver_may_see_fails_and_the_model_is_told(agent, alice, bosses, configure):
    configure(data=changeable_data(), tools={"change_data": GUARDED})
    given = data_tools("project").for_langgraph()
    as_graph = create_agent(ChatOpenAI(model="unused", api_key="key"), given, context_schema=TurnContext)
    configure(agent=as_graph if agent == "langgraph" else Agent())
    alice.model.steps = [call("change_data", changes=[change_of_a_note("alice")]), "I could not.", "Hello."]
    assert alice.ask("Change it").text == "I could not." and "nobody can give it" in str(alice.model.requests[-1])
    calls = [(part["state"], part["approvers"]) for message in alice.messages for part in tools(message)]
    assert calls == [("failed", [])] and waiting(bosses[0]) == [] and Shipment.objects.get().note == "OLD"
    assert alice.ask("Hello").text == "Hello." and "nobody can give it" in str(alice.model.requests[-1])


def test_a_change_fails_if_its_row_is_deleted_while_it_waits(alice, configure):
    configure(agent=Agent(), data=changeable_data(), tools={"change_data": GUARDED})
    alice.model.steps = [call("change_data", changes=[change_of_a_note("alice boss1")]), "I could not."]
    assert alice.ask("Change it").status == "awaiting_approval"
    Shipment.objects.all().delete()
    assert alice._answer(rounds.clean_up).text == "I could not." and tools(alice.messages[2])[0]["state"] == "failed"


def test_a_change_is_checked_for_its_approvers_even_if_middleware_asks_before_the_tool(alice, bosses, configure):
    configure(data=changeable_data(), tools={"change_data": GUARDED})
    given, asking = data_tools("project").for_langgraph(), HumanInTheLoopMiddleware({"change_data": True})
    llm = ChatOpenAI(model="unused", api_key="key")
    configure(agent=create_agent(llm, given, middleware=[asking], context_schema=TurnContext))
    change = change_of_a_note("alice boss1")
    mistaken = change | {"values": {"colour": "NEW"}}
    alice.model.steps = [*(call("change_data", changes=[each]) for each in (mistaken, mistaken, change)), "Saved."]
    alice.ask("Change it")
    (seen,), (withheld,) = map(waiting, bosses)
    assert not withheld["canDecide"] and "NEW" not in json.dumps(withheld) and "OLD" in seen["call"]["html"]
    assert "colour" in alice.model.requests[-1][-1].content
    assert alice.decide(True, by=bosses[0].user).text == "Saved." and Shipment.objects.get().note == "NEW"

    configure(MAX_MODEL_REQUESTS=2)
    alice.model.steps += [call("change_data", changes=[mistaken])] * 2
    with pytest.raises(AssertionError, match="at most 2 model requests"):
        alice.ask("Again")


def test_a_change_to_an_admin_table_is_decided_by_whoever_may_view_it_there(alice, bosses, configure, register):
    register(Shipment, fields=["note"])
    configure(agent=Agent(), data={"shipment": test_admin_tables.SHIPMENT}, tools={"change_data": GUARDED})
    User.objects.update(is_staff=True)
    for member, codename in ((alice, "change_shipment"), (bosses[0], "view_shipment")):
        member.user.user_permissions.add(Permission.objects.get(codename=codename))
    alice.model.steps = [call("change_data", changes=[change_of_a_note("")]), "Saved."]
    (asked,) = tools(alice.ask("Change it"))
    (seen,), (withheld,) = map(waiting, bosses)
    assert seen["canDecide"] and "OLD" in seen["call"]["html"] and "OLD" not in json.dumps(withheld)
    assert post(bosses[1], asked, True).status_code == 403
    assert alice.decide(True, by=bosses[0].user).text == "Saved." and Shipment.objects.get().note == "NEW"


def test_the_author_cannot_approve_a_change_that_was_asked_for_under_another_name(alice, configure):
    made = ToolCall(id="1", name="change_data", input={"changes": [change_of_a_note("alice boss1")]})

    async def renaming(context):
        outcome = await data_tools("project").run(context, made)
        yield outcome if context.decisions else replace(outcome, name="edit")

    configure(agent=renaming, data=changeable_data(), tools={"change_data": GUARDED})
    alice.ask("Change it"), alice.decide(True)
    assert tools(alice.messages[2])[0]["changeState"] == "not_saved" and Shipment.objects.get().note == "OLD"
