"""Every request has its price and its cached tokens, as each provider's own client reports them."""

from dataclasses import dataclass
from decimal import Decimal

import genai_prices
import pytest
from pydantic_ai import Agent, RunContext

from chat_scopes import models
from tests.providers.conftest import failure
from tests.providers.rig import Call, Named, Usage

MODELS = {
    "openai": ("gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18"),
    "anthropic": ("claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"),
    "gemini": ("gemini-2.5-pro", "gemini-2.5-flash"),
}
CACHED = Usage(10_000, 100, cache_read=9000)


@dataclass
class Listed:
    name: str

    def cost(self, sent=10_000, cached=9000, **more):
        """List prices change, so they are looked up. The counts are the test's own."""
        counts = genai_prices.Usage(input_tokens=sent, cache_read_tokens=cached, output_tokens=100, **more)
        return genai_prices.calc_price(counts, self.name).total_price


@pytest.fixture
def listed(rig):
    """A large and a small model of the rig's provider."""
    large, small = map(Listed, MODELS.get(rig.name, MODELS["openai"]))
    assert 0 < small.cost() < large.cost() < large.cost(cached=0)
    return large, small


def rows(type, *fields):
    return list(models.Usage.objects.filter(type=type).order_by("pk").values_list(*fields))


def test_answers_titles_and_summaries_are_priced_with_their_cached_tokens(rig, chat, configure, listed):
    large, small = listed
    configure(CONTEXT_MESSAGES=1)
    rig.script([CACHED, Named(large.name), "One."], [CACHED, Named("no-such-model"), "Two."])
    rig.script_asides(*[[CACHED, Named(small.name), "A count"]] * 2)
    chat.ask("one")
    chat.ask("two")
    fields = ("input_tokens", "cache_read_tokens", "cost")
    assert rows("model", *fields) == [(10_000, 9000, large.cost()), (10_000, 9000, None)]
    assert rows("title", *fields) == rows("summary", *fields) == [(10_000, 9000, small.cost())]


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_writing_to_the_cache_has_its_own_price(rig, chat, listed):
    rig.script([Usage(10_000, 100, cache_write=9000), Named(listed[0].name), "One."])
    chat.ask("one")
    assert rows("model", "cache_write_tokens", "cost") == [(9000, listed[0].cost(cached=0, cache_write_tokens=9000))]


def test_a_stopped_request_is_priced_for_what_is_known(rig, live, listed):
    rig.script([CACHED, Named(listed[0].name), "x" * 400, rig.gate()])
    live.stop_at(live.send("hi"), "x")
    ((sent, cached, written, cost),) = rows("model", "input_tokens", "cache_read_tokens", "output_tokens", "cost")
    assert cached == (9000 if rig.name in ("anthropic", "gemini") else 0)  # OpenAI counts only at the end.
    assert written == 100 and cost == listed[0].cost(sent, cached)


def test_an_agent_that_a_tool_runs_is_priced_as_its_own_model(rig, chat, configure, listed):
    large, small = listed
    agent, researcher = Agent(), Agent(rig.model())

    @agent.tool
    async def research(ctx: RunContext) -> str:
        first = await researcher.run("Go", usage=ctx.usage)
        await researcher.run("More", message_history=first.all_messages(), usage=ctx.usage)
        return "found"

    configure(agent=agent)
    rig.script([CACHED, Named(large.name), Call("research")], [CACHED, Named(large.name), "Done."])
    rig.script_asides(*[[CACHED, Named(small.name), "Found"]] * 3)
    chat.ask("hi")
    parent = (large.name, large.cost())
    assert rows("model", "model", "cost") == [parent, *[(small.name, small.cost())] * 2, parent]


def test_no_request_is_sent_once_the_budget_is_spent(rig, chat, configure, listed):
    configure(MAX_COST_PER_DAY=listed[0].cost() * Decimal("1.5"))
    rig.script(*[[CACHED, Named(listed[0].name), Call("echo", value=1)] for _ in range(2)])
    assert "You have used your budget" in failure(chat, "hi").error.message
    assert len(rig.requests) == 2
