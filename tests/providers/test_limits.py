"""A provider that takes less than `CONTEXT_TOKENS` ends no chat."""

import json
from types import SimpleNamespace

import httpx2
import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.fallback import FallbackModel

from chat_scopes import ToolCall, ToolResult
from chat_scopes.models import Conversation, Summary, Turn, Usage
from chat_scopes.testing import ChatClient
from chat_scopes.values.memory import EXCERPT_LEAD
from tests.providers.conftest import failure
from tests.providers.rig import Call, Fail
from tests.site.workshop.models import Entry

pytestmark = pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)

PER_MINUTE = "rate_limit", "Request too large for gpt-4o on tokens per min (TPM): Limit {limit}, Requested {size}."
LLAMA = "invalid", "request ({size} tokens) exceeds the available context size ({limit} tokens), try increasing it"
OLD_LLAMA = "server", "the request exceeds the available context size, try increasing it"
ANTHROPIC = "rate_limit", "This request would exceed the rate limit of {limit:,} input tokens per minute."
PROXY = "too_large", "nginx"


def limit(rig, tokens, refusal, *, bytes_per_token=4, summary=("So far.",)):
    """Makes the rig refuse each request over this size, and answer any other for which it has no script."""
    seen = SimpleNamespace(refused=0, summary=list(summary))

    def steps_for(reply):
        request, (fault, words) = reply.request, refusal
        size = len(json.dumps(request.body["messages"])) // bytes_per_token
        if size > tokens:
            seen.refused += 1
            return [Fail(fault, message=words.format(limit=tokens, size=size))]
        (rig.requests if request.streamed else rig.asides).append(request)
        if request.streamed:
            return rig._turns.popleft() if rig._turns else ["Noted."]
        return seen.summary

    rig.steps_for = steps_for
    return seen


def talk(chat, turns, tokens=1000):
    return [chat.ask(f"Note {number}: " + "abc " * tokens).text for number in range(turns)]


@pytest.mark.parametrize(
    ("refusal", "bytes_per_token"),
    [(PER_MINUTE, 4), (LLAMA, 2), (OLD_LLAMA, 4), (ANTHROPIC, 4), (PROXY, 4)],
    ids=["OpenAI", "llama.cpp", "llama.cpp's 500", "Anthropic", "proxy"],
)
def test_a_chat_goes_on_and_is_refused_only_once(rig, chat, refusal, bytes_per_token):
    provider = limit(rig, 16_000 // bytes_per_token, refusal, bytes_per_token=bytes_per_token)
    assert talk(chat, 9) == ["Noted."] * 9
    assert provider.refused == 1 and "So far." in rig.requests[-1].prompts[0]


def test_what_was_learnt_holds_for_one_model_and_one_day(rig, chat):
    limit(rig, 2500, LLAMA)
    talk(chat, 3)
    limit(rig, 50_000, LLAMA)
    chat.model = rig.model("gpt-4o")
    talk(chat, 3)
    chat.model = rig.model()
    Conversation.objects.update(learnt_window=Conversation.objects.get().learnt_window | {"until": 0})
    talk(chat, 1)
    assert Summary.objects.count() == 1


def test_a_window_that_pydantic_ai_knows_is_never_passed(rig, chat):
    chat.model = rig.model("gpt-4")
    provider = limit(rig, chat.model.context_window, LLAMA)
    rig.script([Call("echo", value="abc ", times=20_000)])
    assert talk(chat, 5, tokens=2000) == ["Noted."] * 5 and provider.refused == 0


def test_a_tool_result_is_cut_to_the_limit_and_its_tool_runs_once(rig, chat):
    provider = limit(rig, 3000, PER_MINUTE)
    rig.script([Call("record", text="abc " * 10), Call("echo", value="abc ", times=20_000)], "Read.")
    rig.script([Call("echo", value="abc ", times=20_000)], "Again.")
    assert [chat.ask("Read.").text, chat.ask("Again.").text] == ["Read.", "Again."]
    assert provider.refused == 1 and Entry.objects.count() == 1


def test_a_prompt_that_can_never_fit_costs_no_history(rig, chat):
    limit(rig, 4000, PER_MINUTE)
    chat.ask("first")
    assert failure(chat, "abc " * 5000).error.reason == "too_long"
    chat.ask("third")
    assert rig.requests[-1].prompts == ["first", "third"]


def test_every_model_of_a_fallback_may_refuse(rig, chat):
    limit(rig, 2500, PER_MINUTE)
    chat.model = FallbackModel(rig.model(), rig.model("gpt-4o"))
    assert talk(chat, 4) == ["Noted."] * 4


def test_a_refusal_in_unknown_words_does_not_end_the_chat(rig, chat):
    limit(rig, 3500, ("policy", "No."))
    talk(chat, 3)
    assert [failure(chat, "abc " * 1000).error.reason for _ in range(2)] == ["refused"] * 2
    assert talk(chat, 1) == ["Noted."]


def test_a_summary_that_was_written_for_a_larger_window_is_cut(rig, chat, configure):
    configure(CONTEXT_MESSAGES=1)
    limit(rig, 50_000, LLAMA, summary=["abc " * 5000])
    talk(chat, 2, tokens=10)
    limit(rig, 2000, LLAMA, summary=[Fail("bad_key")])
    assert talk(chat, 2, tokens=10) == ["Noted."] * 2


def test_without_a_summary_the_oldest_is_left_out_until_one_can_be_made(rig, chat):
    provider = limit(rig, 3500, LLAMA, summary=[Fail("bad_key")])
    assert talk(chat, 4) == ["Noted."] * 4
    assert EXCERPT_LEAD in rig.requests[-1].prompts[0] and "Note 1" not in str(rig.requests[-1].prompts)
    assert Turn.objects.latest("pk").left_out and chat.messages[-1].summarised_through == 5
    provider.summary, rig.asides = ["So far."], []
    chat.ask("more")
    assert "Note 1" in str([request.prompts for request in rig.asides]) and not Turn.objects.latest("pk").left_out


def test_a_summary_that_keeps_failing_is_given_up(rig, chat):
    limit(rig, 3500, LLAMA, summary=[Fail("bad_key")])
    assert talk(chat, 6) == ["Noted."] * 6
    assert Summary.objects.get().text.startswith(EXCERPT_LEAD)
    asked = len(rig.asides)
    chat.ask("more")
    assert len(rig.asides) == asked and Turn.objects.latest("pk").left_out


def test_a_summary_that_never_comes_does_not_time_the_turn_out(rig, chat, configure):
    provider = limit(rig, 50_000, LLAMA)
    talk(chat, 2)
    configure(CONTEXT_TOKENS=2000, MAX_TURN_SECONDS=6)
    provider.summary = [rig.gate()]
    assert talk(chat, 1) == ["Noted."] and Turn.objects.latest("pk").left_out
    assert Usage.objects.get(estimated=True).input_tokens > 500


@pytest.mark.parametrize("calls_a_tool", [False, True])
def test_a_generator_starts_over_with_less_unless_it_has_acted(rig, user, project, configure, calls_a_tool):
    runs = []

    async def agent(context):
        runs.append(context.workflow_id)
        if calls_a_tool:
            yield ToolCall(id="1", name="look_up")
            yield ToolResult(id="1")
        messages = [{"role": entry.role, "content": entry.text} for entry in context.history]
        messages.append({"role": "user", "content": context.prompt})
        http_client = httpx2.AsyncClient(trust_env=False, verify=False)
        async with AsyncOpenAI(base_url=rig.url, api_key="key", max_retries=0, http_client=http_client) as client:
            async for chunk in await client.chat.completions.create(model="m", messages=messages, stream=True):
                yield "".join(choice.delta.content or "" for choice in chunk.choices)

    configure(agent=agent)
    provider, chat = limit(rig, 3500, PER_MINUTE), ChatClient(user, project)
    talk(chat, 3)
    if calls_a_tool:
        assert "Try again" in failure(chat, "abc " * 1000).error.message and len(runs) == 4
    assert talk(chat, 5) == ["Noted."] * 5 and provider.refused == 1


@pytest.mark.parametrize(("refusal", "refusals"), [(PER_MINUTE, 1), (PROXY, 3)], ids=["stated", "guessed"])
def test_fields_are_cut_to_the_limit(rig, chat, configure, monkeypatch, project, refusal, refusals):
    monkeypatch.setattr(type(project), "notes", ["abc " * 500] * 400, raising=False)
    configure(agent=None, llm="test", fields=["name", "notes"])
    provider = limit(rig, 8000, refusal)
    assert talk(chat, 5) == ["Noted."] * 5 and provider.refused == refusals
    assert "of 400 are given" in rig.requests[-1].system and "Lighthouse" in rig.requests[-1].system
