"""Text that a graph's guard, retry or fallback rejects is not part of the answer."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    after_agent,
    after_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from chat_scopes import service
from chat_scopes.backends.langgraph.answer import Passage
from chat_scopes.backends.langgraph.model_replies import ModelReply
from chat_scopes.backends.langgraph.state import answer_in
from chat_scopes.models import Message, Turn, Usage
from chat_scopes.runtime.draft import Draft
from tests.graphs.test_interrupts import entries, note
from tests.graphs.test_resuming import inside, texts
from tests.graphs.test_turns import graph_of
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail, Think
from tests.support.waiting import eventually

CARD = "4111 1111 1111 1111"


class Drafting(MessagesState):
    draft: str


def stored():
    return str([*Message.objects.values_list("parts", "text"), *Turn.objects.values_list("history", "draft")])


@pytest.fixture
def screen(monkeypatch):
    """All text that was ever shown."""
    written, write = [], Draft.write
    monkeypatch.setattr(Draft, "write", lambda draft, text: (written.append(text), write(draft, text)))
    return written


@pytest.mark.parametrize("how", ["retry", "fallback", "with_fallbacks", "retry_policy"])
def test_a_broken_reply_gives_way_to_its_replacement(chat, configure, model, rig, how):
    async def write(state):
        asked = model.with_fallbacks([model]) if how == "with_fallbacks" else model
        return {"messages": [await asked.ainvoke(state["messages"])]}

    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    middleware = {"retry": ModelRetryMiddleware(initial_delay=0), "fallback": ModelFallbackMiddleware(model)}
    graph = StateGraph(MessagesState).add_node(write, retry_policy=policy).add_edge(START, "write").compile()
    configure(agent=create_agent(model, middleware=[middleware[how]]) if how in middleware else graph)
    rig.script(["The total is 1", End("cut")], "The total is 1,250.")
    assert texts(chat.ask("Total?")) == ["The total is 1,250."]
    assert Usage.objects.filter(estimated=True, output_tokens__gt=0).count() == 1


@pytest.mark.parametrize("how", ["asks again", "replaces", "node replaces", "node removes", "drafts again"])
def test_a_guard_that_cannot_be_seen_takes_its_text_back(chat, configure, model, rig, how):
    @wrap_model_call
    async def wrapper(request, handler):
        await handler(request)
        return await handler(request) if how == "asks again" else AIMessage("No.")

    async def write(state):
        return {"messages": [await model.ainvoke("Write")]}

    def guard(state):
        last = state["messages"][-1].id
        edits = [AIMessage("No.", id=last)] if how == "node replaces" else [RemoveMessage(last), AIMessage("No.")]
        return {"messages": edits}

    async def draft(state):
        return {"draft": (await model.ainvoke("Write")).text}

    drafts = StateGraph(Drafting).add_node(draft).add_edge(START, "draft")
    drafts.add_conditional_edges("draft", lambda state: "draft" if CARD in state["draft"] else "__end__")
    graphs = {"node": graph_of(write, guard), "drafts": drafts.compile()}
    configure(agent=graphs.get(how.split()[0]) or create_agent(model, middleware=[wrapper]))
    rig.script(["It is ", CARD], "No.")
    assert texts(chat.ask("Card?")) == ["No."] and CARD not in stored()


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as a subgraph"])
@pytest.mark.parametrize("how", ["replaces", "edits in place", "asks again", "after_agent", "pii", "raises"])
def test_text_is_held_until_an_agents_guard_has_passed_it(chat, configure, model, rig, screen, how, nested):
    def check(state, runtime):
        last = state["messages"][-1]
        if CARD not in last.text:
            return None
        if how == "raises":
            raise ValueError("A card number")
        if how == "asks again":
            return {"messages": [HumanMessage("Leave the number out")], "jump_to": "model"}
        if how == "edits in place":
            last.content = "No."
            return None
        return {"messages": [AIMessage("No.", id=last.id)]}

    guards = {"after_agent": after_agent(check), "pii": PIIMiddleware("credit_card", apply_to_output=True)}
    agent = create_agent(model, [note], middleware=[guards.get(how) or after_model(can_jump_to=["model"])(check)])
    configure(agent=inside(agent) if nested else agent)
    rig.script(["Looking.", Call("note", text="a")], ["It is ", CARD], "No.")
    answer = failure(chat, "Card?", must_fail=how == "raises")
    expected = {"raises": [], "pii": ["It is [REDACTED_CREDIT_CARD]"]}.get(how, ["No."])
    assert texts(answer) == ["Looking.", *expected]
    assert answer.parts[0]["type"] == "text" or (how, nested) == ("pii", True)
    assert CARD not in "".join(screen) + stored()
    if how == "raises":  # The model is asked again. Its rejected reply is in no checkpoint.
        assert chat.retry().text == "No." and entries() == ["a"]


def test_held_text_waits_for_a_guard_that_runs_after_an_approval(chat, configure, model, rig, screen):
    @after_model
    def check(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": last.text.replace(CARD, "hidden")})]}

    configure(agent=create_agent(model, [note], middleware=[check, HumanInTheLoopMiddleware({"note": True})]))
    rig.script([f"It is {CARD}", Call("note", text="a")], "Done.", "Fine.")
    assert chat.ask("Card?").text == ""
    assert texts(chat.decide(True)) == ["It is hidden", "Done."] and CARD not in "".join(screen)
    chat.ask("And?")
    assert rig.requests[-1].answers == ["It is hidden", "Done."]


def test_a_node_that_raises_over_its_reply_does_not_keep_it(chat, configure, model, rig):
    async def write(state):
        raise ValueError(len((await model.ainvoke("Write")).text))

    configure(agent=graph_of(write))
    rig.script(CARD)
    assert failure(chat, "Card?").text == "" and CARD not in stored()


def test_text_that_nothing_has_replaced_stays(chat, configure, model, rig):
    async def aside(state):
        await model.ainvoke("Greet")

    async def draft(state):
        return {"draft": (await model.ainvoke("Write")).text}

    async def write(state):
        return {"messages": [await model.ainvoke("Write")]}

    def trim(state):
        return {"draft": state["draft"], "messages": [*(RemoveMessage(old.id) for old in state["messages"])]}

    async def broken(state):
        await model.ainvoke("Write")

    configure(agent=graph_of(aside, draft, write, trim, broken, state=Drafting))
    rig.script("Hello.", "An essay.", "A note.", ["Half", Fail("overloaded")])
    assert texts(failure(chat, "Go")) == ["Hello.", "An essay.", "A note.", "Half"]


def test_rejected_text_leaves_the_screen_before_its_replacement_is_whole(live, configure, model, rig):
    configure(agent=create_agent(model, middleware=[ModelFallbackMiddleware(model)]))
    rig.script([CARD, End("cut")], ["Half", rig.gate()], "Fine.")
    conversation = live.send("Go")
    eventually(lambda: service.replay(live.user, conversation).results[-1].text == "Half")
    service.force_unlock(live.user, conversation)
    assert live.ask("And?").text == "Fine." and rig.requests[-1].answers == ["Half"] and CARD not in stored()


def test_reasoning_that_is_cut_off_is_no_answer(chat, configure, model, rig):
    configure(agent=create_agent(model.model_copy(update={"model_name": "deepseek-r1"})))
    rig.script(["PRIVATE thoughts", End("length")], ["PRIVATE</think>", "Yes."])
    assert failure(chat, "Well?", must_fail=False).text == ""
    assert chat.ask("Well?").text == "Yes." and "PRIVATE" not in str(rig.requests[-1].answers)


def test_a_cut_answer_is_kept_if_its_reasoning_came_apart(chat, configure, model, rig):
    configure(agent=create_agent(model.model_copy(update={"model_name": "deepseek-r1"})))
    rig.script([Think("Hm."), "Part one.", " More", End("length")], "Yes.")
    answer = chat.ask("Well?")
    assert (answer.text, answer.cut_short) == ("Part one. More", "length")
    assert chat.ask("And?").text == "Yes." and rig.requests[-1].answers == ["Part one. More"]


@pytest.mark.parametrize(
    "before",
    [
        [AIMessageChunk(""), AIMessageChunk("")],
        [AIMessageChunk("", additional_kwargs={"reasoning_content": "Hm."})],
        [AIMessageChunk([{"type": "reasoning", "reasoning": "Hm."}])],
    ],
)
def test_and_it_streams(before):
    reply = ModelReply(model="deepseek-r1", provider="", sent=[], inside=(), passage=Passage())
    for chunk in before:
        reply.look_for_reasoning(chunk)
    reply.add("Part one.")
    assert reply.passage.unwritten == ["Part one."]


@pytest.mark.parametrize(("reasoning_tokens", "kept"), [(5, "Part one"), (9, "")])
def test_usage_can_show_that_the_reasoning_had_ended(reasoning_tokens, kept):
    counts = {"input_tokens": 1, "output_tokens": 9, "total_tokens": 10}
    message = AIMessage(
        "Part one",
        usage_metadata=counts | {"output_token_details": {"reasoning": reasoning_tokens}},
        response_metadata={"model_name": "qwq", "finish_reason": "length"},
    )
    assert answer_in(message) == kept
