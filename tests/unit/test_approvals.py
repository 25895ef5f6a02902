import pytest

from chat_scopes import Refused, service
from chat_scopes.models import Job
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry
from tests.unit.conftest import tools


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


def test_a_new_message_declines_even_what_was_approved_but_not_run(chat):
    chat.model = ScriptedModel([call("publish", text="a"), call("publish", text="b")], "Fine.")
    chat.ask("hi")
    chat.decide(True)
    chat.ask("never mind")
    assert [part["state"] for part in tools(chat.messages[1])] == outcomes(chat.model) == ["denied", "denied"]
    assert published() == []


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
