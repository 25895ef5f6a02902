"""A generator's answers can be cut short, continued and resumed too."""

import pytest

from chat_scopes import CutShort, ToolCall, ToolResult, service
from chat_scopes.service import export
from tests.unit.conftest import refusal


@pytest.fixture
def scripted(configure):
    """A generator that plays one list of items for each turn, and keeps its contexts."""
    turns, contexts = [], []

    async def agent(context):
        contexts.append(context)
        for item in turns.pop(0):
            if isinstance(item, Exception):
                raise item
            yield item

    configure(agent=agent)
    return lambda *items: turns.extend(items) or contexts


def test_a_twice_continued_answer_is_one_in_history_and_export(chat, scripted):
    cut = CutShort(reason="length")
    contexts = scripted(["```py\nx = [1,", cut], [" 2,", cut], [" 3]\n```"], ["Next."])
    assert chat.ask("hi").cut_short == "length"
    chat.continue_answer()
    whole = "```py\nx = [1, 2, 3]\n```"
    assert chat.continue_answer().parts[0]["joined"]["text"] == whole and contexts[-1].continues
    chat.ask("more")
    assert [entry.text for entry in contexts[-1].history] == ["hi", whole]
    markdown = "".join(export.export(chat.user, chat.conversation_id, "markdown").pieces)
    assert f"## Assistant\n\n{whole}\n" in markdown and markdown.count("## Assistant") == 2


def test_a_retry_tells_a_generator_of_the_calls_that_it_made(chat, scripted):
    refund = [ToolCall(id="1", name="refund", input={"order": 7}), ToolResult(id="1", output="paid")]
    contexts = scripted([*refund, RuntimeError()], ["Refunded."])
    with pytest.raises(AssertionError):
        chat.ask("Refund it")
    assert chat.retry().continues and contexts[-1].history[0].text == "Refund it"
    assert 'refund with {"order": 7} ended as: done. Result: paid' in contexts[-1].prompt


def test_a_retry_of_a_turn_that_ran_no_tool_starts_over(chat, scripted):
    scripted(["Half", RuntimeError()], ["Whole."])
    with pytest.raises(AssertionError):
        chat.ask("hi")
    assert not chat.retry().continues and [message.text for message in chat.messages] == ["hi", "Whole."]


def test_only_an_unfinished_last_answer_is_continued(chat, scripted, client):
    scripted(["Half", CutShort(reason="dropped")])
    chat.ask("hi")
    client.force_login(chat.user)
    route = f"/chat/api/conversations/{chat.conversation_id}/continue/"
    assert [client.post(route).status_code for _ in range(2)] == [202, 409]
    service.clear(chat.user, chat.conversation_id)
    assert refusal(service.continue_answer, chat.user, chat.conversation_id) == "conflict"


def test_an_unknown_reason_is_refused():
    with pytest.raises(ValueError, match="'length'"):
        CutShort(reason="tired")
