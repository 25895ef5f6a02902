from contextlib import nullcontext, suppress

import pytest

from chat_scopes import Refused, service
from chat_scopes.models import Job, Turn
from chat_scopes.store import endings
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry
from tests.unit.conftest import texts, tools


def published():
    return sorted(Entry.objects.values_list("text", flat=True))


def outcomes(model):
    return [part.outcome for message in model.requests[-1] for part in message.parts if hasattr(part, "outcome")]


def test_calls_are_decided_one_by_one_and_run_after_the_last(chat):
    step = [call("publish", text="a"), call("record", text="free"), call("publish", text="b")]
    chat.model = ScriptedModel(step, "Done.", "More.")
    assert chat.ask("hi").status == "awaiting_approval"
    assert chat.decide(True).status == "awaiting_approval" and published() == ["free"]
    assert chat.decide(False).text == "Done." and published() == ["a", "free"]
    asked = chat.messages[1]
    assert asked.status == "complete"
    assert [(part["state"], part["output"]) for part in tools(asked)] == [
        ("done", "recorded free"),
        ("done", "published a"),
        ("denied", None),
    ]
    assert all(job.decided_by == chat.user and job.decided_at for job in Job.objects.filter(name="publish"))
    chat.ask("and?")
    assert sorted(outcomes(chat.model)) == ["denied", "success", "success"] and published() == ["a", "free"]


def test_a_new_message_declines_what_is_undecided_and_what_was_approved_runs(chat):
    chat.model = ScriptedModel([call("publish", text="a"), call("publish", text="b")], "Only a.", "Fine.")
    chat.ask("hi")
    chat.decide(True)
    assert chat.ask("never mind").text == "Fine."
    assert [part["state"] for part in tools(chat.messages[1])] == ["done", "denied"]
    assert sorted(outcomes(chat.model)) == ["denied", "success"] and published() == ["a"]
    assert texts(chat) == ["hi", "", "Only a.", "never mind", "Fine."]


def test_a_new_message_in_place_of_any_decision_is_answered_at_once(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Fine.")
    chat.ask("hi")
    assert chat.ask("never mind").text == "Fine." and outcomes(chat.model) == ["denied"] and published() == []


def test_a_queued_message_waits_behind_each_approval(chat):
    chat.model = ScriptedModel("Hello.", call("publish", text="a"), call("publish", text="b"), "Done.", "Next.")
    chat.ask("hi")
    chat._answer(lambda: [service.send(chat.user, text, conversation_id=chat.conversation_id) for text in "xy"])
    assert [message.status for message in chat.messages[2:]] == ["complete", "awaiting_approval", "queued"]
    assert chat.decide(True).status == "awaiting_approval" and chat.messages[-1].status == "queued"
    chat.decide(True)
    assert texts(chat)[2:] == ["x", "", "", "Done.", "y", "Next."] and published() == ["a", "b"]


@pytest.mark.parametrize("first_try", ["Understood.", RuntimeError("down")])
def test_a_retry_keeps_a_denial_and_its_reason(chat, first_try):
    chat.model = ScriptedModel(call("publish", text="a"), first_try, "Not published.")
    chat.ask("hi")
    with suppress(AssertionError):
        chat.decide(False, "Wait until Monday")
    answer = chat.retry()
    assert "Wait until Monday" in str(chat.model.requests[-1]) and len(answer.versions) == 2
    assert texts(chat) == ["hi", "", "Not published."] and tools(chat.messages[1])[0]["state"] == "denied"


def test_waiting_arguments_are_whole_and_the_tool_gets_the_real_ones(chat, configure):
    configure(MAX_TOOL_CHARACTERS=10, tool_view=lambda context, name, input, output: (str(input).upper(), output))
    chat.model = ScriptedModel(call("publish", text="x" * 50), "Done.")
    (part,) = tools(chat.ask("hi"))
    assert "X" * 50 in part["input"] and not part["truncated"]
    chat.decide(True)
    assert published() == ["x" * 50] and tools(chat.messages[1])[0]["input"] == part["input"]


def test_access_is_checked_again_and_a_refused_decision_does_not_count(chat, project):
    chat.model = ScriptedModel(call("publish", text="a"), "Done.")
    (part,) = tools(chat.ask("hi"))
    project.members.clear()
    with pytest.raises(Refused, match="no access"):
        service.decide(chat.user, chat.conversation_id, part["toolCallId"], True)
    project.members.add(chat.user)
    chat.decide(True)
    with pytest.raises(Refused, match="not waiting"):
        service.decide(chat.user, chat.conversation_id, part["toolCallId"], True)
    assert published() == ["a"]


def test_a_stop_before_the_approved_call_runs_leaves_it_interrupted(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Fine.")
    (part,) = tools(chat.ask("hi"))
    service.decide(chat.user, chat.conversation_id, part["toolCallId"], True)
    service.force_unlock(chat.user, chat.conversation_id)
    assert tools(chat.messages[1])[0]["state"] == "interrupted"
    chat.ask("and?")
    assert outcomes(chat.model) == ["interrupted"] and published() == []


def test_a_view_judges_an_approved_calls_output_by_its_real_arguments(chat, configure):
    configure(tool_view=lambda context, name, input, output: None if input == {"text": "secret"} else (input, output))
    chat.model = ScriptedModel(call("publish", text="secret"), "Done.")
    chat.ask("hi")
    chat.decide(True)
    assert published() == ["secret"] and "secret" not in chat.messages[1].model_dump_json()


def test_an_approved_call_does_not_run_once_its_turn_was_taken_for_dead(chat, configure):
    def end_first(context):
        endings.end_unless_followed(Turn.objects.last(), endings.Ending(status=Turn.Status.INTERRUPTED))
        return nullcontext()

    chat.model = ScriptedModel(call("publish", text="a"), "Done.")
    chat.ask("hi")
    configure(TURN_WRAPPER=end_first)
    chat.decide(True)
    assert published() == [] and tools(chat.messages[1])[0]["state"] == "interrupted"


def test_editing_the_first_prompt_declines_too(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Fine.")
    chat.ask("hi")
    service.edit(chat.user, chat.conversation_id, chat.messages[0].id, "never mind")
    assert Job.objects.get(name="publish").state == "denied"


def test_a_call_whose_stored_arguments_are_unreadable_never_runs(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Fine.")
    chat.ask("hi")
    Turn.objects.update(history="{")
    with pytest.raises(AssertionError):
        chat.decide(True)
    assert chat.ask("and?").text == "Fine." and published() == []


@pytest.mark.usefixtures("same_day")
def test_over_budget_a_call_can_be_denied_but_not_approved(chat, configure):
    chat.model = ScriptedModel(call("publish", text="a"))
    chat.ask("hi")
    configure(MAX_TOKENS_PER_DAY=1)
    with pytest.raises(Refused, match="budget"):
        chat.decide(True)
    with pytest.raises(AssertionError, match="budget"):
        chat.decide(False)
    assert tools(chat.messages[1])[0]["state"] == "denied" and len(chat.model.requests) == 1


def test_a_retry_from_the_start_tells_the_model_what_was_denied(chat):
    chat.model = ScriptedModel([call("publish", text="a"), call("publish", text="b")], "Only a.", "Nothing new.")
    chat.ask("hi")
    chat.decide(True)
    chat.decide(False, "Never publish b")
    assert chat.retry().text == "Nothing new." and "Never publish b" in str(chat.model.requests[-1])


def test_editing_a_queued_prompt_declines_nothing(chat):
    chat.model = ScriptedModel("Hello.", call("publish", text="a"))
    chat.ask("hi")
    chat._answer(lambda: [service.send(chat.user, text, conversation_id=chat.conversation_id) for text in "xy"])
    with pytest.raises(Refused, match="waiting for your approval"):
        chat.edit(chat.messages[-1].id, "z")
    assert Job.objects.get(name="publish").state == "awaiting_approval"
