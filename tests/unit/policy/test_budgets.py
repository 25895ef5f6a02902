import asyncio
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import partial

import pytest
from django.db import transaction
from django.utils import timezone
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart
from pydantic_ai.models.function import FunctionModel

from chat_scopes import Refused, TokenUsage, ToolCall, service
from chat_scopes.models import Allowance, Conversation, Message, Usage
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.support.waiting import eventually
from tests.unit.conftest import tools

pytestmark = pytest.mark.usefixtures("same_day")


async def spender(context):
    yield TokenUsage(model="m", input_tokens=60, output_tokens=40)


@pytest.mark.parametrize("forget", [service.clear, service.delete])
def test_a_days_budget_lifts_at_midnight_and_not_by_forgetting(forget, chat, configure):
    configure(agent=spender, MAX_TOKENS_PER_DAY=100)
    chat.ask("hi")
    forget(chat.user, chat.conversation_id)
    again = ChatClient(chat.user, chat.scope)
    with pytest.raises(Refused, match="100 tokens a day") as refusal:
        again.ask("hi")
    midnight = timezone.make_aware(datetime.combine(timezone.localdate() + timedelta(days=1), time()))
    assert (refusal.value.status, refusal.value.retry_at) == ("quota_exceeded", midnight.timestamp() * 1000)
    assert not Message.objects.exists()
    Usage.objects.update(created_at=timezone.now() - timedelta(hours=26))
    assert again.ask("hi").status == "complete"


def test_a_queued_message_is_told_when_the_turn_before_it_spends_the_budget(chat, configure):
    configure(agent=spender, MAX_TOKENS_PER_DAY=100)
    chat.conversation_id = service.send(chat.user, "one", scope=chat.scope).conversation_id
    with pytest.raises(AssertionError):
        chat.ask("two")
    assert "100 tokens a day" in chat.messages[-1].error.message and Usage.objects.count() == 1


@pytest.mark.parametrize(
    "limit", [{"MAX_MESSAGES_PER_MINUTE": 1}, {"MAX_RUNNING_TURNS": 1}, {"MAX_TOKENS_PER_DAY": 100}, {}]
)
def test_a_repeated_send_is_acknowledged_past_any_limit_and_is_not_counted(limit, user, project, configure):
    configure(**limit)
    first = service.send(user, "hi", scope=project, client_id="c")
    Usage.objects.create(job_uuid=first.workflow_id, user=user, input_tokens=100, output_tokens=0)
    for where in ({"scope": project}, {"conversation_id": first.conversation_id}):
        assert service.send(user, "hi", client_id="c", **where) == replace(first, repeated=True)
    assert (Conversation.objects.count(), Message.objects.count(), Allowance.objects.get().used) == (1, 2, 1)


def test_a_repeated_edit_is_acknowledged_after_its_answer_has_spent_the_budget(chat, configure):
    configure(agent=spender, MAX_TOKENS_PER_DAY=200)
    chat.ask("hi")
    edit = partial(service.edit, chat.user, chat.conversation_id, chat.messages[0].id, "hello")
    workflow_id = edit(client_id="c")
    assert edit(client_id="c") == workflow_id
    Usage.objects.update(input_tokens=200)
    assert edit(client_id="c") == workflow_id
    with pytest.raises(Refused, match="200 tokens a day"):
        edit(client_id="d")


def test_a_host_has_its_own_rule(chat, configure, parrot):
    lifts = timezone.now() + timedelta(hours=1)
    configure(BUDGET=lambda user, scope: lifts if parrot.contexts else None)
    chat.ask("hi")
    with pytest.raises(Refused) as refusal:
        chat.retry()
    assert refusal.value.retry_at == int(lifts.timestamp() * 1000)


def test_usage_outlives_its_user(chat, configure):
    configure(agent=spender)
    chat.ask("hi")
    chat.user.delete()
    assert list(Usage.objects.values_list("user", "kind", "input_tokens")) == [(None, "project", 60)]


@pytest.mark.parametrize(
    ("limit", "named"), [("MAX_MODEL_REQUESTS", "2 model requests"), ("MAX_TOOL_CALLS", "2 tool calls")]
)
def test_a_turn_that_loops_ends_with_its_limit_named(limit, named, chat, configure):
    configure(**{limit: 2})
    chat.model = ScriptedModel(*[call("echo", value=1)] * 9)
    with pytest.raises(AssertionError):
        chat.ask("hi")
    assert named in chat.messages[-1].error.message and len(tools(chat.messages[-1])) == 2


@pytest.mark.usefixtures("patient_stops")
def test_a_stopped_request_is_not_free(threads, user, project, configure):
    async def stream(messages, info):
        yield "x" * 400
        await asyncio.Event().wait()

    configure(llm_for=lambda scope, user: FunctionModel(stream_function=stream))
    conversation = service.send(user, "y" * 40, scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].text)
    service.delete(user, conversation)
    assert list(Usage.objects.filter(input_tokens__gte=10).values_list("output_tokens", "estimated")) == [(100, True)]


def test_a_delete_inside_a_transaction_is_not_free(threads, user, project, configure):
    async def agent(context):
        yield "x" * 400
        await asyncio.Event().wait()

    configure(agent=agent, MAX_TOKENS_PER_DAY=1000)
    conversation = service.send(user, "y" * 40, scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].text)
    with transaction.atomic():
        service.delete(user, conversation)
    assert eventually(lambda: list(Usage.objects.values_list("input_tokens", "output_tokens"))) == [(10, 100)]


@pytest.mark.parametrize(("then", "charged"), [("text", [(600, 40), (640, 100)]), ("tool", [(600, 40)])])
@pytest.mark.usefixtures("patient_stops")
def test_a_generator_that_is_stopped_after_a_report_pays_for_its_next_request(
    then, charged, threads, user, project, configure
):
    async def agent(context):
        yield TokenUsage(model="own", input_tokens=600, output_tokens=40)
        yield "x" * 400 if then == "text" else ToolCall(id="1", name="slow")
        await asyncio.Event().wait()

    configure(agent=agent)
    conversation = service.send(user, "hi", scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].parts)
    service.force_unlock(user, conversation)
    assert (
        list(Usage.objects.filter(model="own").order_by("pk").values_list("input_tokens", "output_tokens")) == charged
    )


def test_a_generator_that_reports_nothing_is_charged_an_estimate(chat, configure, parrot):
    configure(MAX_TOKENS_PER_DAY=20)
    chat.ask("y" * 40)
    assert list(Usage.objects.values_list("input_tokens", "output_tokens", "estimated")) == [(10, 11, True)]
    with pytest.raises(Refused, match="budget"):
        chat.ask("more")


def test_a_count_that_the_provider_left_out_is_zero(chat, configure):
    async def agent(context):
        yield TokenUsage(model=None, input_tokens=5, output_tokens=None)

    configure(agent=agent, MAX_TOKENS_PER_DAY=100, MAX_MODEL_REQUESTS=1)
    chat.ask("hi")
    assert list(Usage.objects.values_list("model", "input_tokens", "output_tokens")) == [("", 5, 0)]


def test_an_agent_that_a_tool_runs_is_charged(chat, configure):
    agent, spent = Agent(), []

    @agent.tool
    async def research(ctx: RunContext) -> str:
        before = ctx.usage.output_tokens
        model = FunctionModel(lambda *_: ModelResponse([TextPart("word " * 5000)]), model_name="small")
        await Agent(model).run("Go", usage=ctx.usage)
        spent.append(ctx.usage.output_tokens - before)
        return "found"

    configure(agent=agent)
    chat.model = ScriptedModel(call("research"), "Done.")
    chat.ask("hi")
    assert spent[0] >= 5000 and Usage.objects.get(output_tokens=spent[0]).model == "small"
