"""Titles, summaries and large results: nothing is forgotten in silence."""

import base64
import json
import re

import pytest
from pydantic_ai import Agent, BinaryContent, ToolReturn

from chat_scopes.backends.pydantic_ai import plain_model
from chat_scopes.models import Conversation, Summary
from tests.providers.rig import Call, End, Fail, Named
from tests.unit.conftest import tools


def facts(count, start=0):
    return " ".join(f"fact{number}." for number in range(start, start + count))


def test_the_summariser_sees_every_word_and_its_summary_is_kept_whole(rig, chat, configure):
    configure(MAX_TOOL_CHARACTERS=50)
    rig.script([Call("parse", document=json.dumps(facts(300, 1000)))], facts(300, 2000), "Second.")
    chat.ask(facts(900))
    configure(CONTEXT_TOKENS=2000)
    rig.script_asides(*[facts(200, 5000)] * 20)
    answer = chat.ask("more")
    seen = set(re.findall(r"fact\d+\.", " ".join(request.prompts[0] for request in rig.asides[1:])))
    assert set(f"{facts(900)} {facts(300, 1000)} {facts(300, 2000)}".split()) <= seen and len(rig.asides) > 3
    assert facts(200, 5000) in rig.requests[-1].prompts[0] and answer.summarised_through == 1


@pytest.mark.parametrize(
    "reply",
    [["Half a summ", End("length")], ["Half a summ", End("filtered")], [Fail("bad_key")], [], ["<think>Hm.</think>"]],
    ids=["truncated", "filtered", "failed", "empty", "only reasoning"],
)
def test_a_bad_summary_replaces_nothing(rig, chat, configure, reply):
    rig.script("First.", "Second.")
    chat.ask(facts(100))
    configure(CONTEXT_MESSAGES=1)
    rig.script_asides(reply)
    answer = chat.ask("more")
    assert (rig.requests[-1].prompts, answer.summarised_through) == ([facts(100), "more"], None)
    assert len(rig.asides) == 2 and not Summary.objects.exists()


def test_a_summariser_with_a_smaller_context_gets_smaller_steps(rig, chat):
    rig.script("First.", [Fail("too_long")], "Second.")
    chat.ask(facts(1000))
    rig.script_asides([Fail("too_long")], *["So far."] * 9)
    assert chat.ask("more").text == "Second."
    assert set(facts(1000).split()) <= set(" ".join(request.prompts[0] for request in rig.asides[2:]).split())


def test_a_large_result_within_the_context_arrives_whole(rig, chat):
    rig.script([Call("echo", value="abcdefgh", times=9000)], "Done.")
    (part,) = tools(chat.ask("hi"))
    assert rig.requests[-1].results == ["abcdefgh" * 9000] and "shortened" not in part


def test_a_result_that_is_cut_says_so_to_the_model_and_in_its_row(rig, chat):
    rig.script([Call("echo", value="abcdefgh", times=90_000)], "Done.")
    (part,) = tools(chat.ask("hi"))
    assert "bytes cut" in rig.requests[-1].results[0] and part["shortened"]


def test_a_result_that_an_overflow_cuts_says_so_too(rig, chat):
    rig.script([Call("echo", value="abcdefgh", times=5000)], [Fail("too_large")], "Done.")
    (part,) = tools(chat.ask("hi"))
    assert "bytes cut" in rig.requests[-1].results[0] and part["shortened"]


def test_pictures_and_extra_content_count_and_are_bounded(rig, chat, configure):
    picture = BinaryContent(b"\x89PNG" + b"\1" * 300_000, media_type="image/png")
    agent = Agent()
    agent.tool_plain(name="look")(lambda: picture)
    agent.tool_plain(name="read")(lambda: ToolReturn("See below.", content=["word " * 100_000, *[picture] * 20]))
    configure(agent=agent, CONTEXT_TOKENS=20_000)
    rig.script(*[[Call("look")], "Seen."] * 20, [Call("read")], "Read.")
    for _ in range(21):
        answer = chat.ask("Look.")
    sample = base64.b64encode(picture.data[:12]).decode()
    assert 1 <= max(json.dumps(request.body).count(sample) for request in rig.requests) <= 8
    assert tools(answer)[0]["shortened"] and json.dumps(rig.requests[-1].body).count("word ") < 5000


@pytest.mark.parametrize("rig", ["openai-chat", "openai-responses"], indirect=True)
@pytest.mark.parametrize(
    "own",
    [{"openai_store": False, "max_tokens": 5}, lambda ctx: {"openai_store": not ctx.deps.user}],
    ids=["fixed", "computed"],
)
def test_titles_and_summaries_keep_the_agents_model_settings(rig, chat, configure, own):
    configure(agent=Agent(model_settings=own), CONTEXT_MESSAGES=1)
    rig.script("First.", "Second.")
    chat.ask("hi")
    chat.ask("more")
    assert [request.body["store"] for request in rig.asides] == [False, False]
    assert not any(key.startswith("max_") for request in rig.asides for key in request.body)


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        (["Dr. Who vs. the lamp"], "Dr. Who vs. the lamp"),
        (["<think>A title, then.</think>\nBroken lamp"], "Broken lamp"),
        ([Named("local"), "They want a title.\n</think>\n\nBroken lamp"], "Broken lamp"),
        (["Sure! Here is a title for you:\nBroken lamp"], "My lamp is broken"),
        (["Check the bulb. Then the fuse."], "My lamp is broken"),
        (["I am sorry to hear that your lamp is broken and I would be glad to help you"], "My lamp is broken"),
        (["很抱歉听到您的灯坏了。请先检查灯泡。"], "My lamp is broken"),
        (["Broken la", End("length")], "My lamp is broken"),
    ],
)
def test_a_title_looks_like_one(rig, chat, reply, title):
    rig.script("Hello.")
    rig.script_asides(reply)
    chat.ask("My lamp is broken")
    assert Conversation.objects.get().title == title


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_inline_reasoning_is_neither_stored_nor_sent_back(rig, chat, opening):
    rig.script([Named("local"), f"{opening}HID", "DEN, so.\n</th", "ink>\n\nThe ans", "wer."], "Again.")
    assert [part["text"].strip() for part in chat.ask("hi").parts] == ["The answer."]
    chat.ask("more")
    assert rig.requests[-1].answers[-1].strip().endswith("The answer.")
    assert opening or "HIDDEN" not in json.dumps(rig.requests[-1].body)


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_the_agents_headers_do_not_go_to_another_provider(rig, chat, configure, monkeypatch):
    monkeypatch.setattr(plain_model, "_named", lambda name: rig.model())
    configure(agent=Agent(rig.model(), model_settings={"extra_headers": {"X-Key": "secret"}}), TITLE_LLM="openai:other")
    chat.model = None
    rig.script("Hello.")
    chat.ask("hi")
    assert ["secret" in str(request.headers) for request in (rig.requests[0], rig.asides[0])] == [True, False]
