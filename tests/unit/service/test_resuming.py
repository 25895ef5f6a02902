"""Answers that were cut short, stopped or broken, and the turns that go on from them."""

from functools import partial

import pytest
from asgiref.sync import sync_to_async

from chat_scopes import CutShort, SaveState, ToolCall, ToolResult, service
from chat_scopes.models import Turn
from chat_scopes.runtime import process
from chat_scopes.service import export
from chat_scopes.store.endings import Ending
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import refusal, texts, tools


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


REFUND = [ToolCall(id="1", name="refund", input={"order": 7}), ToolResult(id="1", output="paid")]


@pytest.mark.parametrize("route", ["retry", "continue"])
@pytest.mark.parametrize("saved", [[], [SaveState("only a memory")]])
def test_a_generator_that_ran_a_tool_is_run_again_only_when_the_user_says_so(chat, scripted, client, route, saved):
    contexts = scripted([*REFUND, *saved, RuntimeError()], ["Refunded."])
    with pytest.raises(AssertionError):
        chat.ask("Refund it")
    client.force_login(chat.user)
    url = f"/chat/api/conversations/{chat.conversation_id}/{route}/"
    refused = client.post(url)
    assert (refused.status_code, refused.json()["status"], len(contexts)) == (409, "would_repeat", 1)
    assert chat._answer(lambda: client.post(url + "?repeat=true")).text == "Refunded."


def test_a_retry_tells_a_resumable_generator_of_the_calls_that_it_made(chat, scripted):
    contexts = scripted([*REFUND, SaveState(None, resumable=True), RuntimeError()], ["Refunded."])
    with pytest.raises(AssertionError):
        chat.ask("Refund it")
    assert chat.retry().continues and contexts[-1].history[0].text == "Refund it"
    assert 'refund with {"order": 7} ended as: done. Result: paid' in contexts[-1].prompt


def test_the_calls_of_an_earlier_prompt_do_not_hold_up_a_continuation(chat, scripted):
    scripted([*REFUND, "Refunded."], ["Half", CutShort(reason="length")], [" and half."])
    chat.ask("Refund it")
    chat.ask("more")
    assert chat.continue_answer().continues


def crash(chat):
    """End the live turn as upkeep does when its lease has run out."""
    ending = Ending(status=Turn.Status.INTERRUPTED, error_code="turn_interrupted")
    process.current().runner.end(Turn.objects.get(live_for__isnull=False), ending)


@pytest.mark.parametrize(("steps", "runs"), [(REFUND, 1), ([*REFUND, SaveState(1, resumable=True)], 2), (["Half"], 2)])
def test_a_crash_continues_a_generator_only_if_no_call_would_repeat(chat, configure, steps, runs):
    contexts = []

    async def agent(context):
        contexts.append(context)
        if not context.continues:
            for step in steps:
                yield step
            await sync_to_async(crash)(chat)
        yield "The rest."

    configure(agent=agent)
    assert chat.ask("Refund it").status == ("interrupted" if runs == 1 else "complete") and len(contexts) == runs


def test_after_a_crash_the_answer_is_continued_before_the_queue(chat, scripted):
    scripted(["Hello."], ["The rest."], ["Second."])
    chat.ask("hi")
    send = partial(service.send, chat.user, conversation_id=chat.conversation_id)
    chat._answer(lambda: [send("first"), send("second"), crash(chat)])
    assert texts(chat)[2:] == ["first", "", "The rest.", "second", "Second."] and chat.messages[4].continues


def test_a_stopped_answer_is_continued_ahead_of_its_queue(chat, scripted):
    scripted(["Hello."], ["The rest."], ["Second."])
    chat.ask("hi")
    send = partial(service.send, chat.user, conversation_id=chat.conversation_id)
    chat._answer(lambda: [send("first"), send("second"), service.force_unlock(chat.user, chat.conversation_id)])
    chat.continue_answer()
    assert texts(chat)[2:] == ["first", "", "The rest.", "second", "Second."]


def test_a_retry_that_ran_a_tool_and_failed_stays_current(chat):
    chat.model = ScriptedModel("No refund.", call("record", text="refund"), RuntimeError("down"), "Yes.")
    chat.ask("hi")
    with pytest.raises(AssertionError, match="down"):
        chat.retry()
    assert chat.messages[-1].status == "failed" and tools(chat.messages[-1])[0]["state"] == "done"
    chat.ask("Did you refund it?")
    assert "recorded refund" in str(chat.model.requests[-1])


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


def test_a_retry_after_a_dropped_stream_goes_on_from_its_calls(chat, scripted):
    scripted([*REFUND, "I have ref", CutShort(reason="dropped")])
    chat.ask("Refund it")
    assert refusal(chat.retry) == "would_repeat"


def test_the_queue_waits_behind_a_crashed_answer_that_would_repeat_a_call(chat, configure):
    async def agent(context):
        if context.prompt == "Refund it":
            for step in REFUND:
                yield step
            await service.asend(chat.user, "second", conversation_id=context.conversation_id)
            await sync_to_async(crash)(chat)
        yield "The rest." if context.continues else "Second."

    configure(agent=agent)
    assert chat.ask("Refund it").status == "interrupted" and chat.messages[-1].status == "queued"
    chat.continue_answer(repeat=True)
    assert texts(chat)[2:] == ["The rest.", "second", "Second."]
