"""How a model request ends, what it is billed, and what is checked before it."""

import asyncio
import gc

import pytest
from django.utils import timezone
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, ToolRetryMiddleware
from langchain.tools import tool
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from pydantic_ai import Agent

from chat_scopes.backends.langgraph import faults
from chat_scopes.models import Turn, Usage
from tests.graphs.test_interrupts import entries, note
from tests.graphs.test_turns import graph_of
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail
from tests.providers.rig import Usage as Tokens
from tests.providers.rig.gemini import Gemini
from tests.providers.rig.openai_chat import OpenAIChat
from tests.support.garbage import wait_until_idle
from tests.support.waiting import eventually

all_providers = pytest.mark.parametrize("rig", ["openai-chat", "anthropic", "gemini"], indirect=True)


@all_providers
def test_only_a_known_good_ending_is_whole(chat, configure, model, rig):
    configure(agent=create_agent(model))
    endings = {"stop": None, "length": "length", "filtered": "filtered", "refused": "filtered", "no_reason": "dropped"}
    for how, reason in endings.items():
        rig.script(["So far", End(how)])
        assert (how, chat.ask("Write").cut_short) == (how, reason)


@pytest.mark.parametrize("rig", ["gemini"], indirect=True)
def test_geminis_other_endings(chat, configure, model, rig, monkeypatch):
    configure(agent=create_agent(model, [note]))
    rig.script(End("blocked"))
    assert failure(chat, "Write").error.reason == "refused"
    monkeypatch.setattr(Gemini, "end", lambda self, how: self.event(self.candidate([], 5, finishReason=ending)))
    for ending, reason in {"RECITATION": "filtered", "SPII": "filtered", "OTHER": "dropped"}.items():  # noqa: B007
        rig.script(["So far", Call("note", text="never")])
        assert chat.ask("Write").cut_short == reason and entries() == []


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({}, None),
        ({"finish_reason": "stopstop"}, None),
        ({"finish_reason": "COMPLETE"}, None),
        ({"finish_reason": "a word of next year"}, "dropped"),
        ({"stopReason": "guardrail_intervened"}, "filtered"),
        ({"done_reason": "length"}, "length"),
        ({"stop_reason": "pause_turn"}, "dropped"),
    ],
)
def test_the_endings_of_other_integrations(details, reason):
    assert faults.cut_short(AIMessage("Text", response_metadata=details)) == reason


def test_running_totals_are_billed_once(chat, configure, model, rig, monkeypatch):
    def delta(self, finish_reason=None, **delta):
        written = len(self.message["content"].split())
        usage = {"prompt_tokens": 600, "completion_tokens": written, "total_tokens": 600 + written}
        self.chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}], usage=usage)

    monkeypatch.setattr(OpenAIChat, "delta", delta)
    configure(agent=create_agent(model))
    rig.script([Tokens(600, 40), *["word "] * 40])
    chat.ask("Write")
    assert list(Usage.objects.values_list("input_tokens", "output_tokens")) == [(600, 40)]


@pytest.mark.parametrize("rig", ["gemini"], indirect=True)
def test_counts_that_come_in_pieces_are_added_up(chat, configure, model, rig):
    configure(agent=create_agent(model))
    rig.script([Tokens(600, 40), "One ", "two."])
    chat.ask("Write")
    assert list(Usage.objects.values_list("input_tokens", "output_tokens")) == [(600, 40)]


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # A request that is cancelled as it connects leaves its socket.
@pytest.mark.parametrize("how", ["in turn", "at once", "on a thread", "own callbacks"])
def test_a_tools_requests_count_and_their_limit_cannot_be_swallowed(live, threads, configure, model, rig, how):
    config = {"callbacks": [BaseCallbackHandler()]} if how == "own callbacks" else None
    helper = create_agent(model, middleware=[ModelRetryMiddleware(initial_delay=0), ModelFallbackMiddleware(model)])

    async def ask():
        try:
            await helper.ainvoke({"messages": "Well?"}, config)
        except BaseException:
            return

    async def consult() -> str:
        """Ask colleagues."""
        if how == "at once":
            await asyncio.gather(*(ask() for _ in range(8)))
        for _ in range(8):
            await ask()
        return "Asked."

    def consult_plainly() -> str:
        """Ask colleagues."""
        return str([helper.invoke({"messages": "Well?"}) for _ in range(8)])

    used = consult_plainly if how == "on a thread" else consult
    agent = create_agent(model, [used], middleware=[ToolRetryMiddleware(initial_delay=0)])
    configure(agent=agent, MAX_MODEL_REQUESTS=4)
    rig.script(Call(used.__name__), *["PRIVATE"] * 20)
    rig.script_asides(*["PRIVATE"] * 20)
    answer = live.ask("Go")
    assert (answer.status, answer.text) == ("failed", "") and "4" in answer.error.message
    assert len(rig.requests) + len(rig.asides) <= Usage.objects.count() == 4
    wait_until_idle(threads)
    gc.collect()  # Otherwise a later test would get the warning.


def test_a_pydantic_ai_agent_inside_a_tool_counts(live, configure, model, rig):
    async def consult() -> str:
        """Ask a colleague."""
        return (await Agent(rig.model()).run("Well?")).output

    configure(agent=create_agent(model, [consult]))
    rig.script(Call("consult"), "Done.")
    assert live.ask("Go").text == "Done." and Usage.objects.count() == 3


def test_a_fan_out_overspends_a_budget_by_one_request(live, configure, model, rig):
    async def fan_out(state):
        await model.ainvoke("First")
        await model.abatch(["Well?"] * 6)

    configure(agent=graph_of(fan_out), MAX_TOKENS_PER_DAY=1500)
    rig.script(*[[Tokens(1000, 5), "Yes."]] * 7)
    assert live.ask("Go").error.retry_at > timezone.now().timestamp() and len(rig.requests) == 2


@pytest.mark.parametrize("next_step", ["tool", "request"])
def test_lost_access_ends_the_turn_whatever_the_graph_retries(live, configure, model, rig, project, next_step):
    def leave() -> str:
        """Leave the project."""
        project.members.clear()
        return "Left."

    @tool
    def leave_and_note() -> str:
        """Leave, and call another tool."""
        return leave() + tool(note).invoke("after")

    retries = [ToolRetryMiddleware(initial_delay=0), ModelFallbackMiddleware(model)]
    configure(agent=create_agent(model, [leave, leave_and_note], middleware=retries))
    rig.script(Call("leave" if next_step == "request" else "leave_and_note"), "PRIVATE")
    live.send("Go")
    turn = eventually(lambda: Turn.objects.filter(live_for=None).first())
    assert (turn.status, len(rig.requests), entries()) == ("stopped", 1, [])


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(
            "rate_limit", message="Request too large for gpt-test on tokens per min (TPM): Limit 900, Requested 2000."
        ),
        Fail("invalid", message="the request exceeds the available context size, try increasing it"),
    ],
)
def test_any_refusal_for_size_leads_to_a_summary(chat, configure, model, rig, refusal):
    configure(agent=create_agent(model))
    rig.script("word " * 1000, refusal, "Shorter.")
    chat.ask("Write")
    assert chat.ask("More").text == "Shorter." and "word word" not in str(rig.requests[-1].answers)
