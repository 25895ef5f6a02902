"""What a chat changes in how a `ToolNode` runs its calls, and what it leaves alone."""

import pytest
from django.core.exceptions import ValidationError
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt

from chat_scopes import TurnContext
from tests.graphs import test_resuming
from tests.graphs.test_interrupts import entries, note, rows
from tests.graphs.test_resuming import inside, loop_of
from tests.providers.rig import Call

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
