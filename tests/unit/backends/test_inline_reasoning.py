import random

import pytest

from chat_scopes import CutShort, TokenUsage
from chat_scopes.backends import inline_reasoning
from chat_scopes.backends.events import TextWithdrawn
from chat_scopes.backends.inline_reasoning import ReasoningFilter, opens_tag, without_reasoning

MENTIONS = [
    "Close it with `</think>`.",
    "```\n<think>\nhm\n</think>\n```",
    "The tag </think> ends it.",
    "It ends with the **</think>** tag.",
    "Split at “</think>”, or at </think>\n",
    "Write <think>this</think>\nfirst.",
    "1 < 2 and <b>, <th",
    "  Indented.",
    "The last line is:\n\n</think>\n\nDelete it.",
    "~~~\nhm\n</think>\n~~~",
]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>a < b</think>\n\nYes.", "Yes."),
        ("\n<think>\n\n</think>Yes.", "Yes."),
        ("So it is.\n</think>\n\nYes.", "Yes."),
        ("So it is. </think>Yes, `</think>` too.", "Yes, `</think>` too."),
        ("<think>Never finished", ""),
        ("Only reasoning.</think>", ""),
        *((text, text) for text in MENTIONS),
    ],
)
def test_only_the_answer_remains_however_the_text_is_split(text, answer):
    assert without_reasoning(text) == answer
    chance = random.Random(1)
    for _ in range(50):
        cuts = sorted(chance.choices(range(len(text)), k=chance.randrange(12)))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        reasoning, shown = ReasoningFilter(), ""
        for event in [*(event for piece in pieces for event in reasoning.feed(piece)), *reasoning.flush()]:
            shown = shown[: -event.characters] if isinstance(event, TextWithdrawn) else shown
            shown += event if isinstance(event, str) else ""
        assert shown == answer, pieces


@pytest.mark.parametrize(
    ("model", "text", "whole", "answer"),
    [
        ("deepseek-r1", "Let me see", False, ""),
        ("deepseek-r1", "Let me see.\n</think>\nYes, and", False, "Yes, and"),
        ("deepseek-r1", "No reasoning.", True, "No reasoning."),
        ("gpt-5.2", "One.\n</think>\nTwo.", True, "One.\n</think>\nTwo."),
        ("gpt-5.2", "Half an answer <", False, "Half an answer <"),
        ("unknown", "Half an answer", False, "Half an answer"),
    ],
)
@pytest.mark.parametrize("named_at_first", [True, False])
def test_the_models_name_decides_whenever_it_comes(model, text, whole, answer, named_at_first):
    reasoning, shown = ReasoningFilter(opens_tag(model) if named_at_first else None), ""
    for event in [
        *(each for piece in text for each in reasoning.feed(piece)),
        *reasoning.flush(whole=whole, model=model),
    ]:
        assert not (named_at_first and isinstance(event, TextWithdrawn))
        shown = shown[: -event.characters] if isinstance(event, TextWithdrawn) else shown
        shown += event if isinstance(event, str) else ""
    assert shown == answer


def test_a_generators_reasoning_is_not_stored(chat, configure):
    async def agent(context):
        for piece in ("Let me ", "see.\n</think>", "\n\nYes."):
            yield piece

    configure(agent=agent)
    assert [part["text"] for part in chat.ask("hi").parts] == ["Yes."]


@pytest.mark.parametrize(("model", "kept"), [("deepseek-r1", ""), ("gpt-5.2", "One.\n</think>\nTwo")])
def test_a_generators_usage_names_its_model(chat, configure, model, kept):
    async def agent(context):
        yield kept or "Let me see"
        yield TokenUsage(model=model, input_tokens=1)
        yield CutShort(reason="length")

    configure(agent=agent)
    assert chat.ask("hi").text == kept


@pytest.mark.parametrize(
    ("opened", "names"),
    [
        (True, "zai-org/GLM-4.7 Qwen/Qwen3.5-27B moonshotai/Kimi-K2-Thinking DeepSeek-R1-Distill-Llama-70B"),
        (False, "llama-3.3-70b gemma3:27b mistral-large-latest Qwen2.5-72B-Instruct openai/gpt-oss-20b"),
        (None, "local Phi-4-reasoning Llama-3.3-Nemotron-Super-49B qwen3:8b"),
    ],
)
def test_what_a_models_name_says(opened, names):
    assert {opens_tag(name) for name in names.split()} == {opened}


def test_a_model_whose_answers_disagree_is_unknown():
    for name in ("switched", "glm-5"):
        inline_reasoning.learn(name, False)
    assert (opens_tag("switched"), opens_tag("glm-5")) == (False, None)
    inline_reasoning.learn("switched", True)
    assert opens_tag("switched") is None
    inline_reasoning.forget_models()
