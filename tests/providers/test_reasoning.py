"""Reasoning in a model's text stays out of the answer, and an answer that quotes its tag stays whole."""

import pytest

from chat_scopes.models import Conversation, Message, Turn
from tests.providers.rig import End, Named, Think

pytestmark = pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)
CUT_OFF = ["UNSEEN, let me", " see.", End("length")]
QUOTE = ["The file ends like this.\n", "</think>", "\nThat line is a leftover."]


def assert_nothing_is_kept(answer):
    assert (answer.text, answer.cut_short) == ("", "length")
    assert "UNSEEN" not in str([*Message.objects.values(), *Turn.objects.values()])


@pytest.mark.parametrize("name", ["deepseek-ai/DeepSeek-R1", "qwq:32b", "Qwen3-30B-A3B-Thinking-2507"])
def test_reasoning_that_is_cut_off_is_no_answer(rig, chat, name):
    rig.script([Named(name), *CUT_OFF], [Named(name), "UNSEEN.\n</think>\n\n", "Yes."])
    assert_nothing_is_kept(chat.ask("hi"))
    assert chat.continue_answer().text == "Yes."


def test_an_unknown_model_is_known_by_its_last_answer(rig, chat):
    rig.script([Named("local"), "So.\n</think>\n\nYes."], [Named("local"), *CUT_OFF])
    assert chat.ask("hi").text == "Yes."
    assert_nothing_is_kept(chat.ask("more"))


def test_a_profile_can_say_that_the_template_opens_the_tag(rig, chat):
    profile = {"thinking_tags": ("", "</think>")}
    chat.model = type(chat.model)("local", provider=chat.model.provider, profile=profile)
    rig.script(CUT_OFF)
    answer = chat.ask("hi")
    assert (answer.text, answer.cut_short) == ("", "length")


@pytest.mark.parametrize(
    ("earlier", "prompt", "start"),
    [
        (None, "hi", [Named("gpt-5.2")]),
        (None, "hi", [Named("deepseek-r1"), Think("Hm.")]),
        (None, "hi", [Named("deepseek-r1"), "Hm.\n</think>\n\n"]),
        (None, "Why is there a </think> in my file?", [Named("local")]),
        ([Named("local"), "Hello."], "hi", [Named("local")]),
        ([Named("deepseek-r1"), "Hello."], "hi", [Named("deepseek-r1")]),
    ],
)
def test_an_answer_that_quotes_the_closing_tag_loses_nothing(rig, chat, earlier, prompt, start):
    rig.script(*filter(None, [earlier]), [*start, *QUOTE], "Bye.")
    assert not earlier or chat.ask("first").text == "Hello."
    assert chat.ask(prompt).text == "".join(QUOTE)
    chat.ask("more")
    assert rig.requests[-1].answers[-1].endswith("".join(QUOTE))


def test_what_one_conversation_shows_of_a_model_holds_for_the_next(rig, chat):
    rig.script(
        [Named("a"), "So.\n</think>\n\nYes."], [Named("b"), "Hello."], [Named("a"), *CUT_OFF], [Named("b"), *QUOTE]
    )
    texts = []
    for _ in range(4):
        chat.conversation_id = None
        texts.append(chat.ask("hi").text)
    assert texts == ["Yes.", "Hello.", "", "".join(QUOTE)]
    assert Conversation.objects.count() == 4
