import random

import pytest

from chat_scopes.backends.events import TextWithdrawn
from chat_scopes.backends.inline_reasoning import ReasoningFilter, without_reasoning

MENTIONS = [
    "Close it with `</think>`.",
    "```\n<think>\nhm\n</think>\n```",
    "The tag </think> ends it.",
    "It ends with the **</think>** tag.",
    "Split at “</think>”, or at </think>\n",
    "Write <think>this</think>\nfirst.",
    "1 < 2 and <b>, <th",
    "  Indented.",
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


def test_a_generators_reasoning_is_not_stored(chat, configure):
    async def agent(context):
        for piece in ("Let me ", "see.\n</think>", "\n\nYes."):
            yield piece

    configure(agent=agent)
    assert [part["text"] for part in chat.ask("hi").parts] == ["Yes."]
