"""A graph's interrupts as approvals and questions."""

from functools import reduce
from operator import add
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import interrupt

from tests.graphs.test_turns import graph_of, record
from tests.providers.rig import Call
from tests.site.workshop.models import Entry
from tests.unit.conftest import tools


def entries():
    return sorted(Entry.objects.values_list("text", flat=True))


def rows(chat):
    return [(row["name"], row["state"]) for message in chat.messages for row in tools(message)]


def note(text: str) -> str:
    """Needs no approval."""
    Entry.objects.create(process=0, text=text)
    return "noted"


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as a subgraph"])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_langchains_middleware_asks_for_approval(chat, configure, model, rig, mode, nested):
    agent = create_agent(
        model, [record, note], middleware=[HumanInTheLoopMiddleware({"record": True}, interrupt_mode=mode)]
    )
    if nested:
        agent = StateGraph(MessagesState).add_node("inner", agent).add_edge(START, "inner").compile()
    configure(agent=agent)
    calls = [Call("record", text="a"), Call("record", text="b"), Call("note", text="free")]
    rig.script("Hi.", ["May I?", *calls], "Did one.", Call("record", text="c"), "Left it.")
    chat.ask("Hello")
    asking = chat.ask("Log both")
    waiting = [row["input"] for row in tools(asking) if row["state"] == "awaiting_approval"]
    assert waiting == [{"text": "a"}, {"text": "b"}] and set(entries()) <= {"free"}
    chat.decide(True)
    assert chat.decide(False, "Not b").text == "Did one."
    assert entries() == ["a", "free"]
    assert sorted(rows(chat)) == [("note", "done"), ("record", "denied"), ("record", "done")]

    chat.ask("One more")
    assert chat.ask("Never mind").text == "Left it." and entries() == ["a", "free"]
    sent = rig.requests[-1]
    assert sent.prompts == ["Hello", "Log both", "One more", "Never mind"]
    assert sent.answers == ["Hi.", "May I?", "Did one."]
    for result, expected in zip(sent.results, ["Lighthouse", "Not b", "noted", "not carried out"], strict=True):
        assert expected in result


class Numbering(FakeMessagesListChatModel):
    def bind_tools(self, *args, **kwargs):
        return self


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as a subgraph"])
def test_calls_that_reuse_the_ids_of_decided_ones_each_need_their_own_decision(chat, configure, nested):
    def reply(*texts):
        calls = [{"id": f"call_{place}", "name": "note", "args": {"text": text}} for place, text in enumerate(texts)]
        return AIMessage("" if calls else "Done.", tool_calls=calls)

    model = Numbering(responses=[reply("a", "b", "c"), reply("d", "e", "f"), reply()])
    agent = create_agent(model, [note], middleware=[HumanInTheLoopMiddleware({"note": True})])
    if nested:
        agent = StateGraph(MessagesState).add_node("inner", agent).add_edge(START, "inner").compile()
    configure(agent=agent)
    chat.ask("Go"), chat.decide(True), chat.decide(False)
    assert [row["input"]["text"] for row in tools(chat.decide(False))] == ["d", "e", "f"]
    chat.decide(False), chat.decide(False)
    assert chat.decide(True).text == "Done." and entries() == ["a", "f"]
    assert [state for _name, state in rows(chat)] == ["done", *["denied"] * 4, "done"]


def test_a_tool_asks_a_question_and_then_for_approval(chat, configure, model, rig):
    def refund(order: int) -> str:
        """Refund an order."""
        way = interrupt({"question": "How?", "options": ["Card", "Voucher"]})
        return f"by {way}" if interrupt({"amount": "$5"}) else "declined"

    configure(agent=create_agent(model, [refund]))
    rig.script(Call("refund", order=7), "Refunded.")
    (question,) = tools(chat.ask("Refund it"))
    assert (question["state"], question["input"]) == (
        "awaiting_answer",
        {"question": "How?", "options": ["Card", "Voucher"]},
    )
    (approval,) = tools(chat.answer("Cash"))
    assert (approval["state"], approval["input"]) == ("awaiting_approval", {"order": 7, "amount": "$5"})
    assert chat.decide(True).text == "Refunded."
    assert rows(chat) == [("refund", "done")] * 2 and rig.requests[-1].results == ["by Cash"]

    rig.script(Call("refund", order=8), "Not refunded.")
    chat.edit(chat.messages[0].id, "Refund the other")
    chat.answer("Card")
    chat.decide(False)
    assert rows(chat) == [("refund", "done"), ("refund", "denied")] and rig.requests[-1].results == ["declined"]


class WithDeltas(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: reduce(add_messages, writes, old))]
    steps: Annotated[list, DeltaChannel(lambda old, writes: reduce(add, writes, old))]


class WithTranscript(TypedDict):
    messages: Annotated[list, TranscriptChannel(list)]
    steps: Annotated[list, add]


class Plain(MessagesState):
    steps: Annotated[list, add]


@pytest.mark.parametrize("schema", [Plain, WithDeltas, WithTranscript])
def test_nodes_ask_and_finished_nodes_do_not_run_again(chat, configure, schema):
    def draft(state):
        Entry.objects.create(process=0, text="drafted")
        return {"steps": ["draft"], "messages": [AIMessage("Drafted.")]}

    def address(state):
        return {"steps": [interrupt("To whom?", response_schema=str)]}

    def send(state):
        sent = interrupt("Send it?")
        return {"messages": [AIMessage(f"{state['steps']} {sent} {len(state['messages'])}")]}

    configure(agent=graph_of(draft, address, send, state=schema))
    assert tools(chat.ask("Write"))[0]["input"] == {"question": "To whom?", "options": []}
    assert tools(chat.answer("Ada"))[0]["input"] == {"request": "Send it?"}
    assert chat.decide(True).text == "['draft', 'Ada'] True 2"
    assert rows(chat) == [("address", "done"), ("send", "done")] and entries() == ["drafted"]
    chat.ask("Again")
    chat.answer("Eve")
    assert chat.decide(False).text == "['draft', 'Ada', 'draft', 'Eve'] False 5"


def test_a_sub_agents_approval_reaches_the_user(chat, configure, model, rig):
    helper = create_agent(model, [note], middleware=[HumanInTheLoopMiddleware({"note": True})])

    async def delegate() -> str:
        """Hand over."""
        return (await helper.ainvoke({"messages": "Note it"}))["messages"][-1].text

    configure(agent=create_agent(model, [delegate]))
    rig.script(Call("delegate"), Call("note", text="a"), "Inner.", "Outer.")
    assert chat.ask("Go").status == "awaiting_approval" and not entries()
    assert chat.decide(True).text == "Outer." and entries() == ["a"]
    assert rig.requests[-1].results == ["Inner."]
