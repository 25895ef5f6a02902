import pytest
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ToolCallPart, ToolReturnPart

from chat_scopes import service
from chat_scopes.backends.pydantic_ai import sizes
from chat_scopes.models import Message, Summary, Usage
from chat_scopes.store import history
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.values.memory import SUMMARY_LEAD
from tests.site.workshop.models import Entry
from tests.unit.conftest import texts


def recall(answer):
    return history.recall(answer.conversation, answer)


def too_long():
    return ModelContextWindowExceededError("scripted", "too long")


def sent(model):
    return [part for message in model.requests[-1] for part in message.parts]


def test_older_turns_are_summarised_once_and_calls_keep_their_results(chat, configure):
    configure(CONTEXT_TOKENS=2000)
    chat.model = ScriptedModel(*[call("echo", value="r" * 200), "a" * 400] * 14)
    for number in range(14):
        chat.ask(f"p{number}")
        calls, results = (
            {p.tool_call_id for p in sent(chat.model) if isinstance(p, t)} for t in (ToolCallPart, ToolReturnPart)
        )
        assert calls == results and sizes.of_messages(chat.model.requests[-1]) < 2000
    assert sent(chat.model)[0].content.endswith("\n\nScripted")
    assert Summary.objects.count() == 2 and Usage.objects.filter(type="summary").exists()
    assert texts(chat)[::2] == [f"p{number}" for number in range(14)]


def test_a_summary_belongs_to_its_branch(chat, configure, parrot):
    configure(CONTEXT_MESSAGES=8)
    for number in range(7):
        chat.ask(f"p{number}")
    assert parrot.contexts[-1].history[0].text.startswith(SUMMARY_LEAD)
    old = chat.messages[2].id
    chat._answer(lambda: service.edit(chat.user, chat.conversation_id, old, "other"))
    assert [entry.text for entry in parrot.contexts[-1].history] == ["p0", "p0 #1"]
    service.select(chat.user, chat.conversation_id, old)
    chat.ask("back")
    assert "p1 #2" in parrot.contexts[-1].history[0].text and Summary.objects.count() == 1


def test_the_rows_read_stop_growing(chat, configure, parrot):
    configure(CONTEXT_MESSAGES=8)
    held = []
    for number in range(30):
        held.append(len(recall(Message.objects.get(pk=chat.ask(f"p{number}").id)).exchanges))
    assert max(held) == 4


def test_a_turn_does_not_search_the_summarised_messages(chat, configure, parrot, django_assert_num_queries):
    configure(CONTEXT_MESSAGES=8)
    for number in range(7):
        answer = Message.objects.select_related("turn").get(pk=chat.ask(f"p{number}").id)
    conversation = answer.conversation
    with django_assert_num_queries(2):  # The summary, and the messages after it.
        assert history.recall(conversation, answer).summary


def test_tool_results_are_cut_alone_and_together(chat, configure):
    configure(CONTEXT_TOKENS=8000)
    chat.model = ScriptedModel(call("echo", value="x", times=10**6), [call("echo", value="y", times=3000)] * 8, "Done.")
    chat.ask("hi")
    results = [part.content for part in sent(chat.model) if isinstance(part, ToolReturnPart)]
    assert len(results) == 9 and "bytes cut" in results[0] and len(results[0]) < 8100
    assert sizes.of_messages(chat.model.requests[-1]) < 8000 + 3 * sizes.SMALLEST_RESULT_TOKENS


def test_an_overflow_gets_one_compaction_and_runs_no_tool_again(chat):
    chat.model = ScriptedModel("a" * 9000, call("record", text="once"), too_long(), "Done.", "Next.")
    chat.ask("first")
    assert chat.ask("second").text == "Done." and Entry.objects.count() == 1
    kinds = ["user-prompt", "user-prompt", "tool-call", "tool-return"]
    assert [part.part_kind for part in sent(chat.model)] == kinds and sent(chat.model)[-1].content == "recorded once"
    chat.ask("third")
    assert [part.part_kind for part in sent(chat.model)] == [*kinds, "text", "user-prompt"]


def test_an_overflow_at_the_first_request_keeps_the_prompt_once(chat):
    chat.model = ScriptedModel("One.", too_long(), "Two.", "Three.")
    for prompt in ("first", "second", "third"):
        chat.ask(prompt)
    assert [part.content for part in sent(chat.model)][1:] == ["second", "Two.", "third"]


def test_a_second_overflow_fails_the_turn_and_the_next_one_leaves_it_behind(chat):
    chat.model = ScriptedModel(too_long(), too_long(), "Fine.")
    with pytest.raises(AssertionError, match="too long"):
        chat.ask("x" * 50_000)
    assert len(chat.model.requests) == 2
    assert chat.ask("shorter").text == "Fine." and sizes.of_messages(chat.model.requests[-1]) < 100


def test_a_waiting_call_survives_compaction(chat, configure):
    chat.model = ScriptedModel("a" * 4000, ["b" * 4000, call("publish", text="kept")], "Done.")
    chat.ask("first")
    chat.ask("second")
    configure(CONTEXT_TOKENS=1000)
    assert chat.decide(True).text == "Done." and Entry.objects.get().text == "kept" and Summary.objects.exists()
