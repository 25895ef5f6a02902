"""Every request of a turn is counted and admitted, whichever agent makes it."""

import asyncio
import threading
from decimal import Decimal

import pytest
from asgiref.sync import async_to_sync
from django.db.models import Sum
from pydantic_ai import Agent, ModelRequest, ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.direct import model_request
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from chat_scopes import TokenUsage, service
from chat_scopes.models import Conversation, Usage
from chat_scopes.testing import ScriptedModel, call
from tests.support.waiting import eventually
from tests.unit.conftest import ask

pytestmark = pytest.mark.usefixtures("same_day")


class Costly(FunctionModel):
    """Each request costs $2. With `loops`, it calls the tool `again` without end."""

    def __init__(self, loops=False):
        super().__init__(self.reply, model_name="costly")
        self.loops, self.count, self.running, self.most_at_once = loops, 0, 0, 0

    async def reply(self, messages, info):
        self.count, self.running = self.count + 1, self.running + 1
        self.most_at_once = max(self.most_at_once, self.running)
        await self.pause()
        self.running -= 1
        used = RequestUsage(input_tokens=1000, output_tokens=10, cost=Decimal(2))
        return ModelResponse([ToolCallPart("again") if self.loops else TextPart("Found.")], usage=used)

    async def pause(self):
        await asyncio.sleep(0.02)


def again() -> str:
    return "Go on."


def charged():
    return Usage.objects.filter(model="costly").count()


def with_tool(configure, research, **settings):
    def model(scope, user):
        return ScriptedModel(call("research"), "Done.")

    agent = Agent()
    agent.tool(name="research")(research)
    configure(agent=agent, llm_for=model, **settings)


def fan_out(model, count):
    async def research(ctx: RunContext) -> str:
        await asyncio.gather(*(Agent(model).run("Go") for _ in range(count)))
        return "found"

    return research


@pytest.mark.parametrize("test_client", [False, True])
def test_each_agent_that_a_tool_runs_is_charged_once(test_client, threads, user, project, chat, configure):
    model = Costly()
    inner, middle = Agent(model), Agent(ScriptedModel(call("on_own_loop"), call("on_turns_loop"), "Found."))
    middle.tool_plain(name="on_own_loop")(lambda: asyncio.run(inner.run("Go")).output)
    middle.tool_plain(name="on_turns_loop")(lambda: async_to_sync(inner.run)("Go").output)

    async def within_a_stream():
        async with Agent(ScriptedModel("Streamed.")).run_stream("Go") as stream:
            await inner.run("Go")
            await stream.get_output()

    async def research(ctx: RunContext) -> None:
        await asyncio.gather(within_a_stream(), inner.run("Go"), inner.run("Go", usage=ctx.usage), middle.run("Go"))
        await model_request(model, [ModelRequest.user_text_prompt("Go")])

    with_tool(configure, research, BUDGET=lambda user, scope: None)
    assert (chat.ask("hi") if test_client else ask(user, project)).text == "Done."
    assert (model.count, charged(), Usage.objects.filter(type="model").count()) == (6, 6, 12)
    asyncio.run(inner.run("Outside a turn"))
    assert charged() == 6


def test_requests_of_other_agents_count_towards_the_turns_limit(chat, configure):
    model = Costly()
    model.pause = asyncio.Event().wait  # Those that are still running at the limit are charged too.
    with_tool(configure, fan_out(model, 60), MAX_MODEL_REQUESTS=10)
    with pytest.raises(AssertionError, match="10 model requests"):
        chat.ask("hi")
    assert model.count <= charged() == 9


def test_agents_run_side_by_side_while_the_budget_covers_them(chat, configure):
    model, together = Costly(), asyncio.Barrier(4)
    model.pause = together.wait
    with_tool(configure, fan_out(model, 4), MAX_COST_PER_DAY=100, MAX_SILENCE_SECONDS=20)
    assert chat.ask("hi").text == "Done." and model.most_at_once == 4


def looping(model):
    async def research(ctx: RunContext) -> str:
        model.loops = True
        return (await Agent(model, tools=[again]).run("Go")).output

    return research


def falling_back(model, capability):
    def never(response: ModelResponse) -> bool:
        return True

    async def research(ctx: RunContext) -> str:
        others = [FunctionModel(model.reply, model_name=f"costly-{number}") for number in range(5)]
        if capability:
            return (await Agent(model, capabilities=[ModelFallback(*others, fallback_on=never)]).run("Go")).output
        return (await Agent(FallbackModel(model, *others, fallback_on=never)).run("Go")).output

    return research


@pytest.mark.parametrize(
    "tool",
    [
        looping,
        lambda model: fan_out(model, 10),
        lambda model: falling_back(model, capability=True),
        lambda model: falling_back(model, capability=False),
    ],
    ids=["loop", "parallel", "ModelFallback", "FallbackModel"],
)
def test_five_users_overspend_their_account_by_a_request_each(tool, threads, project, configure, django_user_model):
    model, everyone = Costly(), asyncio.Barrier(5)
    model.pause = lambda: everyone.wait() if model.count <= 5 else asyncio.sleep(0)
    with_tool(configure, tool(model), ACCOUNT=lambda user, scope: "acme", MAX_ACCOUNT_COST_PER_MONTH=1)
    users = [django_user_model.objects.create(username=f"user{number}") for number in range(5)]
    project.members.add(*users)
    sent = {user: service.send(user, "hi", scope=project).conversation_id for user in users}
    assert all("budget" in service.wait(user, sent[user], timeout=30).error.message for user in users)
    assert (model.count, Usage.objects.aggregate(spent=Sum("cost"))["spent"]) == (5, 10)


@pytest.mark.parametrize(("requests", "status"), [(1, "complete"), (10, "failed")])
def test_a_generator_that_goes_on_past_a_spent_budget_is_ended(requests, status, threads, user, project, configure):
    async def agent(context):
        for _ in range(requests):
            yield TokenUsage(model="costly", input_tokens=1, cost=2)
            yield "Text."

    configure(agent=agent, MAX_COST_PER_DAY=1)
    assert (ask(user, project).status, charged()) == (status, min(requests, 2))


@pytest.mark.parametrize(("budget", "title"), [(1, "My lamp"), (1000, "Scripted")])
def test_a_title_is_asked_for_only_within_the_budget(budget, title, chat, configure):
    configure(MAX_TOKENS_PER_DAY=budget)
    chat.model = ScriptedModel("Hello.")
    chat.ask("My lamp")
    assert Conversation.objects.get().title == title


@pytest.mark.usefixtures("patient_stops")
def test_a_stop_reaches_an_agent_on_a_tools_thread(threads, user, project, configure):
    model, stopped, returned = Costly(loops=True), threading.Event(), threading.Event()
    model.pause = lambda: asyncio.to_thread(stopped.wait, 30)

    def research(ctx: RunContext) -> None:
        try:
            asyncio.run(Agent(model, tools=[again]).run("Go"))
        finally:
            returned.set()

    with_tool(configure, research)
    conversation = service.send(user, "hi", scope=project).conversation_id
    eventually(lambda: model.count)
    service.force_unlock(user, conversation)
    stopped.set()
    assert returned.wait(30) and model.count == charged() == 1


def test_an_agent_that_outlives_its_turn_is_charged(threads, user, project, configure):
    ended, tasks = threading.Event(), []

    async def later():
        await asyncio.to_thread(ended.wait, 30)
        await Agent(Costly()).run("Go")

    async def research(ctx: RunContext) -> None:
        tasks.append(asyncio.create_task(later()))

    with_tool(configure, research)
    assert ask(user, project).text == "Done."
    ended.set()
    eventually(tasks[0].done)
    assert tasks[0].exception() is None and charged() == 1


def test_a_turn_that_is_abandoned_is_charged(threads, user, project, configure):
    async def agent(context):
        yield "x" * 400
        await asyncio.Event().wait()

    configure(agent=agent)
    conversation = service.send(user, "hi", scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].text)
    (running,) = threads.bus.writers.values()
    running.abandon()
    assert eventually(lambda: list(Usage.objects.values_list("output_tokens", flat=True))) == [100]
