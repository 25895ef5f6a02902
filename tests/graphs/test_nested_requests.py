"""Requests that are made inside a stream or a tool are admitted and counted, and never wait for their own caller."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from pydantic_ai import Agent, ModelRequest
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models.test import TestModel

from chat_scopes import File, TokenUsage, ToolCall, ToolResult
from chat_scopes.models import Usage
from chat_scopes.runtime import permission
from tests.graphs.test_turns import graph_of
from tests.providers.rig import Call
from tests.providers.rig import Usage as Tokens
from tests.unit.conftest import tools
from tests.unit.policy.test_overspending import Costly, charged, with_tool


def no_limit(user, scope):
    """With `BUDGET`, a turn's requests take turns."""


def test_a_request_inside_a_graphs_stream_does_not_wait_for_it(live, configure, model, rig, monkeypatch):
    async def node(state):
        text = ""
        async for chunk in model.astream(state["messages"]):
            if chunk.text and not text:
                await model.ainvoke("Is this on topic?", {"tags": ["nostream"]})
            text += chunk.text
        return {"messages": [AIMessage(text)]}

    monkeypatch.setattr(permission, "STALL_SECONDS", 1000)
    configure(agent=graph_of(node), BUDGET=no_limit, MAX_TURN_SECONDS=30)
    rig.script(["One. ", "Two."], "yes")
    answer = live.ask("hi")
    assert (answer.status, answer.text, len(rig.requests)) == ("complete", "One. Two.", 2)


@pytest.mark.parametrize("by_reader", [True, False])
def test_nor_does_one_that_a_direct_stream_depends_on(live, configure, monkeypatch, by_reader):
    prompt, begun = [ModelRequest.user_text_prompt("Go")], asyncio.Event()

    async def check():
        await begun.wait()
        await model_request(TestModel(), prompt)

    async def research(ctx) -> None:
        checking = check() if by_reader else asyncio.create_task(check())
        async with model_request_stream(TestModel(), prompt) as stream:
            async for _ in stream:
                pass
            begun.set()
            await checking

    monkeypatch.setattr(permission, "STALL_SECONDS", 1000 if by_reader else 0.05)
    with_tool(configure, research, MAX_COST_PER_DAY=5, MAX_TURN_SECONDS=30)
    assert live.ask("hi").text == "Done." and Usage.objects.filter(model="test").count() == 2


@pytest.mark.parametrize("how", ["async", "thread", "generator"])
def test_a_langchain_model_in_another_agents_tool_counts(live, configure, model, rig, how):
    async def on_loop(ctx) -> None:
        for _ in range(6):
            await model.ainvoke("Go")

    def on_thread(ctx) -> None:
        for _ in range(6):
            model.invoke("Go")

    async def generator(context):
        yield ToolCall(id="1", name="research")
        await on_loop(context)

    with_tool(configure, on_thread if how == "thread" else on_loop, MAX_MODEL_REQUESTS=3)
    if how == "generator":
        configure(agent=generator)
    rig.script(*[[Tokens(70, 7), "x"]] * 6)
    rig.script_asides(*[[Tokens(70, 7), "x"]] * 6)
    assert "3 model requests" in live.ask("hi").error.message
    assert len(rig.requests + rig.asides) == Usage.objects.filter(input_tokens=70, output_tokens=7).count() == 2


def test_an_agent_in_a_generators_tool_is_held_to_the_budget(live, configure):
    model = Costly()

    async def agent(context):
        yield ToolCall(id="1", name="research")
        for _ in range(6):
            await Agent(model).run("Go")

    configure(agent=agent, MAX_COST_PER_DAY=1)
    assert (live.ask("hi").status, model.count, charged()) == ("failed", 1, 1)


@pytest.mark.parametrize("in_call", [True, False])
def test_it_is_charged_once_if_the_generator_reports_it_too(live, configure, in_call):
    async def agent(context):
        await Agent(Costly()).run("The generator's own request")
        yield TokenUsage(model="costly", input_tokens=1000, output_tokens=10)
        yield ToolCall(id="1", name="research")
        for _ in range(2):
            await Agent(Costly()).run("Go")
        ending = [ToolResult(id="1"), TokenUsage(model="costly", input_tokens=2000, output_tokens=20)]
        for item in reversed(ending) if in_call else ending:
            yield item
        await Agent(Costly()).run("Its second")
        yield TokenUsage(model="costly", input_tokens=1000, output_tokens=10)
        yield "Done."

    configure(agent=agent)
    assert live.ask("hi").text == "Done."
    assert list(Usage.objects.filter(type="model").values_list("input_tokens", flat=True)) == [1000] * 4


def test_a_file_that_a_langchain_tool_returns_fails_its_call(chat, configure, model, rig, caplog):
    def export() -> File:
        """Export it."""
        return File(name="notes.txt", data="Notes")

    configure(agent=create_agent(model, [export]))
    rig.script(Call("export"), "Sorry.")
    assert [part["state"] for part in tools(chat.ask("Export"))] == ["failed"]
    assert "has no download" in str(vars(rig.requests[-1])) and "stream_writer" in caplog.text
