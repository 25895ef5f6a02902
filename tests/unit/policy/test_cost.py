"""Prices, accounts, and the limits on cost."""

import asyncio
from datetime import datetime, time, timedelta
from decimal import Decimal
from io import StringIO
from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart
from pydantic_ai.models.function import FunctionModel

from chat_scopes import Refused, TokenUsage, ToolCall, ToolResult, service
from chat_scopes.checks import check_settings
from chat_scopes.models import Conversation, Usage
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.site.workshop.models import Project
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("same_day")

MILLION = {"input_tokens": 1_000_000, "output_tokens": 100_000, "cache_read_tokens": 800_000}
OWN = {"INPUT": 1, "OUTPUT": 2}


def reporting(**usage):
    async def agent(context):
        yield "Hello."
        yield TokenUsage(**usage)

    return agent


def by_project(user, scope):
    return scope.name


@pytest.mark.parametrize(
    ("usage", "prices", "cost"),
    [
        ({"model": "gpt-4o-2024-08-06"}, {}, "2.5"),
        ({"model": "gpt-4o", "provider": "my-own-server"}, {}, None),
        ({"model": "home-made"}, {}, None),
        ({}, {}, None),
        (
            {"model": "claude-sonnet-4-5", "cache_write_tokens": 800_000},
            {},
            None,
        ),
        ({"model": "gpt-4o", "cost": 0.1}, {}, "0.1"),
        ({"model": "gpt-4o-2024-08-06", "cost": 0.1}, {"gpt-4o": OWN}, "1.2"),
        ({"model": "gpt-4o-mini"}, {"gpt-4o": OWN}, "0.15"),
        ({"model": "m", "provider": "p"}, {"m": OWN, "p:m": OWN | {"CACHE_READ": 0.1}}, "0.48"),
        ({"model": "m", "cache_write_tokens": 100_000}, {"m": OWN | {"CACHE_WRITE": "3"}}, "1.4"),
        ({"model": "m"}, {"m": {"INPUT": 0, "OUTPUT": 0}}, "0"),
    ],
)
def test_a_generators_request_is_priced(usage, prices, cost, chat, configure):
    configure(agent=reporting(**MILLION, **usage), PRICES=prices)
    chat.ask("hi")
    assert Usage.objects.values_list("cache_read_tokens", "cost").get() == (800_000, cost and Decimal(cost))


@pytest.mark.parametrize("cost", [-1, float("nan"), 1e9, "free"])
def test_a_cost_that_cannot_be_is_an_error(cost):
    with pytest.raises(ValueError, match=r"cost|free"):
        TokenUsage(cost=cost)


@pytest.mark.parametrize(
    ("wrong", "id"),
    [
        ({"PRICES": {"m": {"INPUT": 1}}}, "E003"),
        ({"PRICES": {"m": {**OWN, "CACHED": 1}}}, "E003"),
        ({"MAX_COST_PER_DAY": -1}, "E003"),
        ({"MAX_ACCOUNT_COST_PER_MONTH": 5}, "E002"),
        ({"ACCOUNT": "no.such"}, "E005"),
    ],
)
def test_a_wrong_setting_is_reported(wrong, id, configure):
    configure(**wrong)
    assert [error.id for error in check_settings()] == [f"chat_scopes.{id}"]


def test_an_accounts_total_outlives_its_objects_and_users(chat, configure):
    configure(agent=reporting(cost=2), ACCOUNT=by_project)
    chat.ask("hi")
    assert Conversation.objects.get().account == "Lighthouse"
    Project.objects.update(name="Renamed")
    chat.ask("again")
    chat.scope.delete()
    chat.user.delete()
    assert list(Usage.objects.values_list("account", "user", "cost")) == [("Lighthouse", None, 2)] * 2


def test_an_account_pays_for_a_turn_whose_user_is_deleted_while_it_runs(threads, user, project, configure):
    async def agent(context):
        yield "x" * 400
        await asyncio.Event().wait()

    configure(agent=agent, ACCOUNT=by_project, MAX_ACCOUNT_COST_PER_DAY=1)
    conversation = service.send(user, "hi", scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].text)
    user.delete()
    assert eventually(lambda: list(Usage.objects.values_list("account", "user", "output_tokens"))) == [
        ("Lighthouse", None, 100)
    ]


@pytest.mark.parametrize("name", ["x" * 201, "acme ", "a\0", object()])
def test_a_name_that_could_be_taken_for_another_is_an_error(name, chat, configure):
    configure(ACCOUNT=lambda user, scope: name)
    with pytest.raises((TypeError, ValueError), match="ACCOUNT must"):
        chat.ask("hi")
    assert not Conversation.objects.exists()


@pytest.mark.parametrize("period", ["DAY", "MONTH"])
@pytest.mark.parametrize("whose", ["", "ACCOUNT_"])
def test_a_cost_limit_holds_for_its_period_and_its_payer(whose, period, chat, stranger, configure):
    configure(agent=reporting(cost="0.3"), ACCOUNT=by_project, **{f"MAX_{whose}COST_PER_{period}": 0.9})
    elsewhere = Project.objects.create(name="Harbour")
    elsewhere.members.add(chat.user)
    chat.scope.members.add(stranger)
    for _ in range(3):
        chat.ask("hi")
    same_user, same_account = ChatClient(chat.user, elsewhere), ChatClient(stranger, chat.scope)
    barred, free = (same_account, same_user) if whose else (same_user, same_account)
    with pytest.raises(Refused, match="Your organisation has" if whose else "You have") as refusal:
        barred.ask("hi")
    free.ask("hi")
    today = timezone.localdate()
    first = today if period == "DAY" else today.replace(day=1)
    lifts = today + timedelta(days=1) if period == "DAY" else (first + timedelta(days=31)).replace(day=1)
    start, end = (timezone.make_aware(datetime.combine(day, time())) for day in (first, lifts))
    assert (refusal.value.status, refusal.value.retry_at) == ("quota_exceeded", end.timestamp() * 1000)
    Usage.objects.update(created_at=start)
    with pytest.raises(Refused):
        barred.ask("hi")
    Usage.objects.update(created_at=start - timedelta(seconds=1))
    assert barred.ask("hi").status == "complete"


def test_a_model_without_a_price_is_logged_under_a_cost_limit(chat, configure, caplog):
    name = uuid4().hex
    configure(agent=reporting(model=name, input_tokens=5), MAX_COST_PER_DAY=1)
    chat.ask("hi")
    chat.ask("hi")
    assert caplog.text.count(f"model '{name}' has no price") == 1


def test_a_generator_is_stopped_between_requests(chat, configure):
    async def agent(context):
        while True:
            yield TokenUsage(cost=1)
            yield ToolCall(id="1", name="look")
            yield ToolResult(id="1")

    configure(agent=agent, MAX_COST_PER_DAY=3)
    with pytest.raises(AssertionError, match="You have used your budget"):
        chat.ask("hi")
    assert Usage.objects.count() == 3 and chat.messages[-1].error.retry_at


def test_a_turn_that_ran_out_of_budget_goes_on_without_running_its_tool_again(chat, configure):
    agent, ran = Agent(), []
    agent.tool_plain(name="act")(lambda: ran.append(1))
    configure(agent=agent, BUDGET=lambda user, scope: ran and timezone.now())
    chat.model = ScriptedModel(call("act"), "Done.")
    with pytest.raises(AssertionError, match="You have used your budget"):
        chat.ask("hi")
    configure(BUDGET=None)
    assert chat.retry().text == "Done." and ran == [1]


def test_a_summary_that_spends_the_budget_is_the_turns_last_request(chat, configure):
    chat.model = ScriptedModel("One.", "Two.")
    chat.ask("one")
    configure(CONTEXT_MESSAGES=1, BUDGET=lambda *_: Usage.objects.filter(type="summary").exists() and timezone.now())
    with pytest.raises(AssertionError, match="You have used your budget"):
        chat.ask("two")
    assert chat.model.steps == ["Two."]


def test_a_sub_agent_is_charged_when_its_tool_then_fails(chat, configure):
    agent = Agent()

    @agent.tool
    async def research(ctx: RunContext) -> str:
        model = FunctionModel(lambda *_: ModelResponse([TextPart("word")]), model_name="small")
        await Agent(model).run("Go", message_history=ctx.messages[:-1])
        raise RuntimeError

    configure(agent=agent, PRICES={"small": OWN})
    chat.model = ScriptedModel("Hello.", call("research"))
    chat.ask("hi")
    with pytest.raises(AssertionError):
        chat.ask("research")
    assert Usage.objects.get(model="small").cost > 0
    assert Usage.objects.filter(type="model").count() == 3


def backfill(*flags):
    call_command("chat_scopes_backfill", *flags, stdout=(out := StringIO()))
    return [line.partition(": ")[2] for line in out.getvalue().splitlines()]


def test_older_rows_get_their_account_and_cost(chat, configure, monkeypatch):
    monkeypatch.setattr("chat_scopes.management.backfill.BATCH", 2)
    configure(agent=reporting(model="m", input_tokens=1_000_000))
    gone = Project.objects.create(name="Gone")
    gone.members.add(chat.user)
    for client in (ChatClient(chat.user, gone), ChatClient(chat.user, chat.scope), chat):
        client.ask("hi")
    gone.delete()
    with pytest.raises(CommandError, match="ACCOUNT"):
        backfill()
    configure(ACCOUNT=lambda user, scope: scope.name if scope else user.pk, PRICES={"m": OWN})
    chat.ask("A turn fills in its own conversation.")
    chat.scope.members.clear()
    assert backfill() == ["1 filled in, 0 still missing.", "2 filled in, 1 still missing."]
    assert backfill("--without-object", "--costs")[1:] == [
        "1 filled in, 0 still missing.",
        "3 filled in, 0 still missing.",
    ]
    assert list(Usage.objects.order_by("pk").values_list("account", "cost")) == [
        (str(chat.user.pk), 1),
        *[("Lighthouse", 1)] * 3,
    ]
