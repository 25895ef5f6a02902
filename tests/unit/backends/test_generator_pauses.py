"""A generator's approvals, questions and state."""

import pytest

from chat_scopes import ApprovalRequest, Decision, Question, SaveState, ToolCall, ToolResult, service
from chat_scopes.models import Summary, Turn
from tests.unit.conftest import tools


@pytest.fixture
def contexts(configure):
    """An agent that keeps its prompts as its state, and waits for the user when it is told to."""
    contexts = []

    async def agent(context):
        contexts.append(context)
        if context.prompt.startswith("note"):
            yield SaveState([*(context.state or []), context.prompt])
        if context.prompt == "ask":
            yield ApprovalRequest(id="a", name="pay", input={"amount": 5, "iban": "SECRET"})
            yield ApprovalRequest(id="b", name="mail")
            yield Question(id="q", text="Which day?", options=["Monday", "Friday"])
        for decision in context.decisions:
            if decision.approved:
                yield ToolResult(id=decision.id, output="paid")
        yield "ok"

    configure(agent=agent)
    return contexts


def test_a_later_turn_gets_every_reply_with_the_real_input(chat, contexts, configure):
    configure(tool_view=lambda context, name, input, output: ({"amount": 5}, output))
    chat.ask("note 1")
    asking = chat.ask("ask")
    assert [row["state"] for row in tools(asking)] == ["awaiting_approval", "awaiting_approval", "awaiting_answer"]
    assert "SECRET" not in str(asking)
    chat.decide(True)
    chat.answer("Sunday")
    assert len(contexts) == 2
    assert chat.decide(False, "No spam").text == "ok"
    assert contexts[-1].decisions == (
        Decision(id="a", name="pay", input={"amount": 5, "iban": "SECRET"}, approved=True),
        Decision(id="b", name="mail", input=None, approved=False, reason="No spam"),
    )
    assert (contexts[-1].answers, contexts[-1].prompt, contexts[-1].state) == ({"q": "Sunday"}, "", ["note 1"])
    paid, mailed, _ = tools(chat.messages[-2])
    assert (paid["state"], paid["output"], mailed["state"]) == ("done", "paid", "denied")


def test_a_new_message_in_place_of_a_reply_brings_no_decision(chat, contexts):
    chat.ask("ask")
    chat.ask("never mind")
    assert (contexts[-1].decisions, contexts[-1].answers) == ((), {})
    assert {row["state"] for row in tools(chat.messages[1])} == {"denied"}


def test_state_follows_the_branch(chat, contexts):
    for prompt in ("note 1", "plain", "note 2"):
        chat.ask(prompt)
    chat.retry()
    assert [context.state for context in contexts] == [None, ["note 1"], ["note 1"], ["note 1"]]
    first = chat.messages[0].id
    chat.edit(first, "note other")
    chat.ask("plain")
    assert [context.state for context in contexts[-2:]] == [None, ["note other"]]
    service.select(chat.user, chat.conversation_id, first)
    chat.ask("plain")
    assert contexts[-1].state == ["note 1", "note 2"]


def test_state_outlasts_the_summary_of_its_turn(chat, contexts, configure):
    configure(CONTEXT_MESSAGES=4)
    chat.ask("note 1")
    for _ in range(8):
        chat.ask("plain")
    assert Summary.objects.count() > 1
    assert [context.state for context in contexts[1:]] == [["note 1"]] * 8


def test_state_is_stored_before_the_generator_goes_on(chat, configure):
    async def agent(context):
        yield SaveState({"step": "\x00\ud800"})
        yield str(bool((await Turn.objects.alatest("pk")).history)) + ascii(context.state)

    configure(agent=agent)
    assert chat.ask("x").text == "TrueNone"
    assert chat.ask("x").text == "True{'step': '\\x00\\ud800'}"


@pytest.mark.parametrize(
    ("items", "complaint"),
    [
        ([SaveState({1, 2})], "SaveState takes a JSON value"),
        ([ApprovalRequest(id="a", name="pay"), ToolResult(id="a")], "waits for the user"),
        ([ApprovalRequest(id="a", name="pay"), ToolCall(id="a", name="pay")], "waits for the user"),
        ([ApprovalRequest(id="a", name="pay"), Question(id="a", text="Sure?")], "needs its own"),
    ],
)
def test_a_mistake_fails_the_turn_and_is_named(chat, configure, items, complaint):
    async def agent(context):
        for item in items:
            yield item

    configure(agent=agent)
    with pytest.raises(AssertionError, match=complaint):
        chat.ask("x")
    assert tools(chat.messages[-1]) == []
