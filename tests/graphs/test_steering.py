"""A graph gives way to a queued message however it runs its tools, and the next turn has their results."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from tests.providers.rig import Call, Hosted
from tests.providers.test_steering import Slow, steer_after_hosted_tool, steer_during
from tests.unit.conftest import tools


def graph_of(shape, model, slow):
    @tool
    def look(what: str) -> str:
        """Look something up."""
        return slow(what)

    def ask(state):
        return {"messages": [model.bind_tools([look]).invoke(state["messages"])]}

    def by_hand(state):
        (call,) = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(slow(**call["args"]), tool_call_id=call["id"])]}

    def look_and_ask(state):
        found = [] if slow.runs else [("user", look.invoke({"what": "a"}))]
        return {"messages": [model.invoke([*state["messages"], *found])]}

    builder = StateGraph(MessagesState).add_edge(START, "ask")
    match shape:
        case "agent":
            return create_agent(model, [look])
        case "subgraph":
            return builder.add_node("ask", create_agent(model, [look])).compile()
        case "one node":
            return builder.add_node("ask", look_and_ask).compile()
    builder.add_node("ask", ask).add_node("tools", by_hand if shape == "by hand" else ToolNode([look]))
    return builder.add_conditional_edges("ask", tools_condition).add_edge("tools", "ask").compile()


@pytest.mark.parametrize("shape", ["agent", "tool node", "by hand", "subgraph", "one node"])
def test_the_call_ends_and_the_model_hears_its_result_with_the_correction(rig, model, live, threads, configure, shape):
    slow = Slow()
    configure(agent=graph_of(shape, model, slow))
    rig.script(*([] if shape == "one node" else [[Call("look", what="a")]]), "Heard.")
    steered, last = steer_during(slow, live, threads)
    assert [call["state"] for call in tools(steered)] == ["done"] and (last.text, slow.runs) == ("Heard.", ["a"])
    assert str(rig.requests[-1].body).count("found a") == 1 and rig.requests[-1].prompts[-1] == "Correction"


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_what_the_providers_own_tool_found_is_kept(rig, model, live, threads, configure):
    def ask(state):
        searching = model.bind_tools([{"type": "web_search_20250305", "name": "web_search"}])
        return {"messages": [searching.invoke(state["messages"])]}

    configure(agent=StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile())
    assert steer_after_hosted_tool(rig, live, threads, Hosted("web_search")).text == "So far, so good."
    assert rig.requests[-1].of("hosted_result")
