"""A model that never stops, and the pages of a conversation that holds such answers."""

import asyncio
from itertools import count

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

from chat_scopes import Source, service
from chat_scopes.backends.base import ResponseSize
from chat_scopes.models import Conversation, Usage
from chat_scopes.store import transcript, updates


def endless(piece, first=None):
    async def stream(messages, info):
        yield "Begun. "
        yield first or piece
        while True:
            yield piece
            await asyncio.sleep(0)

    return Agent(FunctionModel(stream_function=stream))


def test_by_default_an_answer_ends_at_a_million_characters(chat, configure):
    async def agent(context):
        while True:
            yield "```\n" + "word " * 600 + "\n```\n\n"

    configure(agent=agent)
    answer = chat.ask("hi")
    assert (len(answer.text), answer.status, answer.cut_short) == (1_000_000, "complete", "length")


def test_an_answer_of_just_the_limit_is_whole(chat, parrot, configure):
    configure(MAX_ANSWER_CHARACTERS=5)
    assert [(answer.text, answer.cut_short) for answer in (chat.ask("hi"), chat.ask("hi!"))] == [
        ("hi #1", None),
        ("hi! #", "length"),
    ]


def test_what_a_runaway_model_wrote_is_kept_charged_and_can_be_continued(chat, configure):
    configure(agent=endless("more "), MAX_ANSWER_CHARACTERS=100)
    answer = chat.ask("hi")
    assert (answer.text, answer.cut_short) == (("Begun. " + "more " * 20)[:100], "length")
    assert Usage.objects.get(type="model").output_tokens > 0
    assert chat.continue_answer().continues


@pytest.mark.parametrize(
    ("first", "piece"),
    [
        (None, {1: DeltaThinkingPart(content="hm " * 30)}),
        ({1: DeltaToolCall(name="look_up")}, {1: DeltaToolCall(json_args="[" * 90)}),
    ],
    ids=["thought", "call"],
)
def test_endless_output_that_is_not_shown_ends_too(chat, configure, monkeypatch, first, piece):
    monkeypatch.setattr(ResponseSize, "UNSHOWN", 1000)
    configure(agent=endless(piece, first), MAX_ANSWER_CHARACTERS=100)
    answer = chat.ask("hi")
    assert (answer.text, answer.cut_short) == ("Begun. ", "length")


def test_endless_sources_end_too(chat, configure):
    async def agent(context):
        for number in count():
            yield Source(url=f"https://example.com/{number}")

    configure(agent=agent, MAX_ANSWER_CHARACTERS=210)
    answer = chat.ask("hi")
    assert (len(answer.parts), answer.cut_short) == (10, "length")


def test_a_page_ends_early_when_its_messages_are_large_and_paging_misses_none(chat, parrot, monkeypatch):
    monkeypatch.setattr(transcript, "PAGE_CHARACTERS", 1000)
    for size in (1, 1, 1, 400, 2000):
        chat.ask("x" * size)
    pages = [service.replay(chat.user, chat.conversation_id)]
    while pages[-1].next:
        pages.append(service.replay(chat.user, chat.conversation_id, before=pages[-1].next))
    positions = [[message.position for message in page.results] for page in reversed(pages)]
    assert positions == [[0, 1], [2, 3, 4, 5, 6, 7], [8, 9]]


def test_a_reader_who_names_a_version_far_behind_gets_a_page_and_not_all_since():
    conversation = Conversation(version=500)
    assert updates.cursor_at(conversation, 490, 0).version == 490
    assert updates.cursor_at(conversation, 1, 0) is None


def test_a_generators_endless_reasoning_ends_too(chat, configure, monkeypatch):
    async def agent(context):
        yield "<think>"
        while True:
            yield "hm " * 30

    monkeypatch.setattr(ResponseSize, "UNSHOWN", 1000)
    configure(agent=agent, MAX_ANSWER_CHARACTERS=100)
    assert chat.ask("hi").cut_short == "length"
