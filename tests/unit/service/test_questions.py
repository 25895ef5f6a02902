import pytest

from chat_scopes import service
from chat_scopes.backends.base import Done, Paused
from chat_scopes.backends.events import AskedQuestion
from chat_scopes.backends.generator import GeneratorBackend
from chat_scopes.service import inbox
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry
from tests.unit.conftest import refusal, tools

ASK = call("ask_user", question="Which plan?", options=["Basic", "Plus"])


def results(model):
    return [part.content for message in model.requests[-1] for part in message.parts if hasattr(part, "outcome")]


def test_the_answer_is_the_calls_result_once_and_for_good(chat):
    chat.model = ScriptedModel(ASK, "Plus it is.", "More.")
    asked = chat.ask("hi")
    (part,) = tools(asked)
    assert asked.status == part["state"] == "awaiting_answer" and part["isQuestion"]
    assert part["input"] == {"question": "Which plan?", "options": ["Basic", "Plus"]}
    assert inbox.entries(chat.user).results[0].waiting
    assert chat.answer(" Plus, <b>yearly</b>\n").text == "Plus it is."
    (part,) = tools(chat.messages[1])
    assert (chat.messages[1].status, part["state"], part["output"]) == ("complete", "done", "Plus, <b>yearly</b>")
    assert not tools(chat.messages[2]) and not inbox.entries(chat.user).results[0].waiting
    assert refusal(service.answer, chat.user, chat.conversation_id, part["toolCallId"], "Basic") == "conflict"
    assert results(chat.model) == ["Plus, <b>yearly</b>"]
    chat.ask("and?")
    assert results(chat.model) == ["Plus, <b>yearly</b>"]


def test_a_refused_reply_leaves_the_question_waiting(chat, stranger, configure):
    chat.model = ScriptedModel([ASK, call("publish", text="a")])
    ids = {part["name"]: part["toolCallId"] for part in tools(chat.ask("hi"))}
    question, approval = ids["ask_user"], ids["publish"]
    configure(MAX_MESSAGE_CHARACTERS=10)
    where = (chat.user, chat.conversation_id)
    assert refusal(service.answer, stranger, chat.conversation_id, question, "Plus") == "access_denied"
    assert refusal(service.answer, *where, "nonsense", "Plus") == "access_denied"
    assert refusal(service.answer, *where, question, " \n") == "invalid_message"
    assert refusal(service.answer, *where, question, "x" * 11) == "too_large"
    assert refusal(service.answer, *where, approval, "yes") == "conflict"
    assert refusal(service.decide, *where, question, True) == "conflict"
    assert {part["state"] for part in tools(chat.messages[1])} == {"awaiting_answer", "awaiting_approval"}


@pytest.mark.parametrize("answer_first", [True, False])
def test_questions_and_approvals_wait_together(chat, answer_first):
    chat.model = ScriptedModel([ASK, call("record", text="free"), call("publish", text="a")], "Done.", "More.")
    assert chat.ask("hi").status == "awaiting_approval"
    if answer_first:
        assert chat.answer("Plus").status == "awaiting_approval" and chat.decide(True).text == "Done."
    else:
        assert chat.decide(True).status == "awaiting_answer" and chat.answer("Plus").text == "Done."
    assert sorted(results(chat.model)) == ["Plus", "published a", "recorded free"]
    chat.ask("and?")
    assert sorted(results(chat.model)) == ["Plus", "published a", "recorded free"] and Entry.objects.count() == 2


def test_a_new_message_passes_over_what_is_unanswered_and_keeps_what_was(chat):
    chat.model = ScriptedModel([ASK, call("ask_user", question="When?")], "Plus.", "Fine.")
    chat.ask("hi")
    chat.answer("Plus")
    chat.ask("never mind")
    assert [part["state"] for part in tools(chat.messages[1])] == ["done", "denied"]
    answered, passed_over = results(chat.model)
    assert answered == "Plus" and "did not answer" in passed_over


def test_an_answer_outlives_a_turn_that_is_stopped_or_fails(chat):
    chat.model = ScriptedModel(ASK, "Fine.", ASK, RuntimeError("down"), "Again.")
    (part,) = tools(chat.ask("hi"))
    service.answer(chat.user, chat.conversation_id, part["toolCallId"], "Plus")
    service.force_unlock(chat.user, chat.conversation_id)
    chat.ask("and?")
    assert results(chat.model) == ["Plus"]
    chat.ask("once more")
    with pytest.raises(AssertionError, match="down"):
        chat.answer("Basic")
    assert chat.retry().text == "Again." and results(chat.model) == ["Plus", "Basic"]


def test_a_sloppy_question_is_tidied_and_never_hidden_or_cut(chat, configure):
    configure(MAX_TOOL_CHARACTERS=5, tool_view=lambda *arguments: None)
    sloppy = call("ask_user", question="How many seats?", options=[1, " 1", "", 25])
    chat.model = ScriptedModel(call("ask_user", question=" "), sloppy, "Done.")
    assert tools(chat.ask("hi"))[-1]["input"] == {"question": "How many seats?", "options": ["1", "25"]}
    chat.answer("About a dozen")
    assert tools(chat.messages[1])[-1]["output"] == "About a dozen"


def test_any_backend_can_ask(chat, parrot, monkeypatch):
    async def run(self, request, emit):
        if not request.answers:
            return Paused(questions=[AskedQuestion("q1", "Which plan?", ["Plus"])])
        await emit(str(request.answers))
        return Done()

    monkeypatch.setattr(GeneratorBackend, "run", run)
    assert tools(chat.ask("hi"))[0]["name"] == "ask_user"
    assert chat.answer("Plus").text == "{'q1': 'Plus'}"
