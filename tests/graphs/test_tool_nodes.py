"""What a chat changes in how a `ToolNode` runs its calls, and what it leaves alone."""

import pytest
from django.core.exceptions import ValidationError
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from chat_scopes import TurnContext, service, toolsets
from chat_scopes.backends.langgraph import tool_nodes
from chat_scopes.models import Job
from tests.graphs import test_resuming
from tests.graphs.test_interrupts import entries, note, rows
from tests.graphs.test_resuming import inside, loop_of, send_mail
from tests.providers.rig import Call
from tests.support.waiting import eventually
from tests.unit.conftest import tools

write = test_resuming.write


def close() -> str:
    """Close the ticket."""
    raise ValidationError({"reason": "Give one."})


@pytest.mark.parametrize("shape", ["agent", "subgraph", "by hand"])
def test_the_model_hears_a_validation_error_and_goes_on(chat, configure, model, rig, write, shape):
    def count(runtime: ToolRuntime[TurnContext]) -> Command:
        """Count the messages."""
        result = ToolMessage(str(len(runtime.state["messages"])), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result]})

    agent = loop_of(write, close, count).compile() if shape == "by hand" else create_agent(model, [close, count])
    configure(agent=inside(agent) if shape == "subgraph" else agent)
    rig.script([Call("close"), Call("count")], "Why?")
    assert chat.ask("Go").text == "Why?" and rig.requests[-1].results == ["reason: Give one.", "2"]
    assert sorted(rows(chat)) == [("close", "failed"), ("count", "done")]


def test_the_hosts_own_handling_comes_first(chat, configure, model, rig):
    @wrap_tool_call
    async def own(request, handler):
        try:
            return await handler(request)
        except ValidationError:
            return ToolMessage("Ours.", tool_call_id=request.tool_call["id"])

    configure(agent=create_agent(model, [close], middleware=[own]))
    rig.script(Call("close"), "Done.", "Fine.")
    chat.ask("Go"), chat.ask("And?")
    assert rig.requests[-2].results == rig.requests[-1].results == ["Ours."]


def test_a_refused_call_is_not_repeated_after_anothers_approval(chat, configure, rig, write):
    def ask() -> str:
        """Needs approval."""
        return note("asked") if interrupt("Sure?") else "declined"

    configure(agent=loop_of(write, close, ask).compile())
    rig.script([Call("close"), Call("ask")], "Done.")
    chat.ask("Go")
    assert chat.decide(True).text == "Done." and entries() == ["asked"]
    assert sorted(rows(chat)) == [("ask", "done"), ("close", "failed")]


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as a subgraph"])
def test_calls_that_interrupt_in_one_node_wait_together_and_each_gets_its_own_reply(
    chat, configure, rig, write, nested
):
    def ask(text: str) -> str:
        """Needs approval."""
        return note(text) if interrupt("Sure?") else "declined"

    graph = loop_of(write, note, ask).compile()
    configure(agent=inside(graph) if nested else graph)
    rig.script([Call("ask", text="a"), Call("note", text="free"), Call("ask", text="b")], "Done.")
    waiting = {row["input"]["text"]: row for row in tools(chat.ask("Go")) if row["state"] == "awaiting_approval"}
    assert waiting.keys() == {"a", "b"}
    service.decide(chat.user, chat.conversation_id, waiting["a"]["toolCallId"], False)
    assert chat.decide(True).text == "Done." and entries() == ["b", "free"]
    assert rig.requests[-1].results == ["declined", "noted", "noted"]
    assert sorted(rows(chat)) == [("ask", "denied"), ("ask", "done"), ("note", "done")]


def test_a_node_that_waited_with_all_its_calls_in_one_task_asks_again_and_repeats_none(
    chat, configure, rig, write, monkeypatch
):
    async def ask() -> str:
        """Needs approval, once the other call has run."""
        await task(eventually)(entries)
        return await send_mail.ainvoke("asked") if interrupt("Sure?") else "declined"

    configure(agent=loop_of(write, note, ask).compile())
    rig.script([Call("note", text="free"), Call("ask")], "Done.")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(tool_nodes, "adapted", lambda graph, *args: graph)
        chat.ask("Go")
    assert chat.decide(True).status == "awaiting_approval"
    assert sorted(rows(chat)) == [("ask", "awaiting_approval"), ("ask", "interrupted"), ("note", "done")]
    assert chat.decide(True).text == "Done." and entries() == ["asked", "free"]


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as a subgraph"])
def test_a_node_leaves_its_calls_a_slot_under_max_concurrency(chat, configure, rig, write, nested):
    graph = loop_of(write, note).compile()
    configure(agent=(inside(graph) if nested else graph).with_config(max_concurrency=1))
    rig.script([Call("note", text="a"), Call("note", text="b")], "Done.")
    assert chat.ask("Go").text == "Done." and entries() == ["a", "b"]


def test_a_graph_inside_one_of_several_calls_can_command_its_parent(chat, configure, rig, write):
    def hand_back(state):
        result = ToolMessage("Handed back.", tool_call_id=state["messages"][0].text)
        return Command(graph=Command.PARENT, update={"messages": [result]}, goto="thank")

    async def delegate(runtime: ToolRuntime[TurnContext]) -> None:
        """Run a graph."""
        inner = StateGraph(MessagesState).add_node(hand_back).add_edge(START, "hand_back").compile()
        await inner.ainvoke({"messages": runtime.tool_call_id})

    graph = loop_of(write, note, delegate).add_node("thank", lambda state: {"messages": [AIMessage("Thanks.")]})
    configure(agent=graph.compile())
    rig.script([Call("note", text="a"), Call("delegate")], "Done.")
    assert "Thanks." in chat.ask("Go").text and rig.requests[-1].results == ["noted", "Handed back."]


@pytest.mark.parametrize("approved", [True, False])
def test_a_tool_gets_back_the_metadata_that_its_approval_was_asked_with(chat, configure, model, rig, project, approved):
    def close(runtime: ToolRuntime[TurnContext]) -> str:
        """Close the project."""
        verdict = toolsets.ask_approval({"name": runtime.context.scope.name})
        return f"Closed {verdict.metadata['name']}." if verdict.approved else f"No: {verdict.reason}"

    configure(agent=create_agent(model, [close]))
    rig.script(Call("close"), "Done.")
    (row,) = tools(chat.ask("Go"))
    assert row["input"] == {} and Job.objects.get(name="close").metadata == {"name": "Lighthouse"}
    project.name = "Renamed"
    project.save()
    chat.decide(approved, "Too early")
    assert rig.requests[-1].results == ["Closed Lighthouse." if approved else "No: Too early"]
    assert rows(chat) == [("close", "done" if approved else "denied")]
