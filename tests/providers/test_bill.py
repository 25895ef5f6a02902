"""Each request is charged in full, to the model that answered, and its prefix can be cached."""

import json
import re

import pytest
from pydantic_ai import Agent, ModelResponse
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.models.fallback import FallbackModel

from chat_scopes import models
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail, Named, Usage
from tests.providers.rig.openai_chat import OpenAIChat


def charged(*fields):
    return list(models.Usage.objects.filter(type="model").order_by("pk").values_list(*fields))


def test_a_stop_is_charged_for_the_whole_request(rig, live, configure):
    agent = Agent(instructions="Be kind. " * 12_000)
    agent.tool_plain(name="look", description="Looks up. " * 10_000)(lambda: "")
    configure(agent=agent)
    rig.script([Usage(52_000, 900), Named("served-model"), "x" * 400, rig.gate()])
    live.stop_at(live.send("hi"), "x")
    ((model, sent, written, estimated),) = charged("model", "input_tokens", "output_tokens", "estimated")
    assert (model, written, estimated) == ("served-model", 100, True)
    assert sent == 52_000 if rig.name in ("anthropic", "gemini") else 52_000 <= sent < 52_100


def test_a_stream_that_breaks_is_charged_and_a_request_that_is_turned_down_is_not(rig, chat):
    rig.script([Fail("overloaded")], ["x" * 400, End("cut")])
    failure(chat, "hi")
    chat.retry()
    ((sent, written),) = charged("input_tokens", "output_tokens")
    assert sent > 0 and written == 100


def test_usage_names_the_model_that_answered(rig, chat):
    chat.model = FallbackModel(rig.model(), rig.model())
    rig.script([Fail("overloaded")], [Named("second-2026"), "Hello."])
    rig.script_asides([Named("second-2026"), "A greeting"])
    chat.ask("hi")
    assert list(models.Usage.objects.values_list("model", flat=True)) == ["second-2026"] * 2


def conversation_of(request):
    return next(request.body[key] for key in ("messages", "input", "contents") if key in request.body)


def test_each_request_starts_with_the_one_before(rig, chat):
    """The test site's agent has the task toolset."""
    rig.script([Call("echo", value=1)], "One.", "Two.", "Three.")
    for prompt in ("first", "second", "third"):
        chat.ask(prompt)
    for earlier, later in zip(rig.requests, rig.requests[1:], strict=False):
        before, after = conversation_of(earlier), conversation_of(later)
        assert after[: len(before)] == before
        assert (later.system, later.body["tools"]) == (earlier.system, earlier.body["tools"])
    assert not re.search(r"\d\d:\d\d", rig.requests[0].system)


def test_a_kind_with_no_agent_asks_only_anthropic_to_cache(rig, chat, configure):
    configure(agent=None, llm="test", fields=["name"], instructions="Be brief.")
    rig.script("Hello.")
    chat.ask("hi")
    assert ("cache" in json.dumps(rig.requests[0].body)) == (rig.name == "anthropic")


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_a_response_that_a_fallback_rejects_is_charged_too(rig, chat, configure):
    def is_bad(response: ModelResponse) -> bool:
        return response.text == "Bad."

    configure(agent=Agent(capabilities=[ModelFallback(rig.model(), rig.model(), fallback_on=is_bad)]))
    chat.model = None
    rig.script([Usage(5000, 50), "Bad."], [Usage(100, 10), "Good."])
    chat.ask("hi")
    assert charged("input_tokens", "output_tokens") == [(5000, 50), (100, 10)]
    assert models.Conversation.objects.get().title == rig.TITLE  # The capability's model serves side requests too.


@pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)
@pytest.mark.parametrize("behind_a_fallback", [False, True])
@pytest.mark.parametrize("counts", ["running totals", "increments"])
def test_usage_in_each_chunk_is_charged_once(rig, chat, monkeypatch, counts, behind_a_fallback):
    sent, chunk = [], OpenAIChat.chunk

    def with_usage(self, usage=None, **fields):
        if self.request.body.get("stream") and "x" in str(fields["choices"]).replace("index", ""):
            sent.append(fields)
            read, written = (660, len(sent)) if counts == "running totals" or len(sent) == 1 else (0, 1)
            fields["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        chunk(self, **fields)

    monkeypatch.setattr(OpenAIChat, "chunk", with_usage)
    chat.model = FallbackModel(rig.model(), rig.model()) if behind_a_fallback else rig.model()
    rig.script(["x"] * 40)
    chat.ask("hi")
    assert charged("input_tokens", "output_tokens", "estimated") == [(660, 40, False)]
    assert rig.requests[0].body["stream_options"] == {"include_usage": True}
