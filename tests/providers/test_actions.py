"""Tools run once, and whatever a response holds leaves a history that its provider accepts."""

import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import NativeTool

from chat_scopes import service
from tests.providers.conftest import failure, hosted_tools
from tests.providers.rig import Call, Fail, Hosted, Redacted, Text, Think
from tests.site.workshop.agent import agent
from tests.site.workshop.models import Entry
from tests.unit.conftest import tools


def test_a_retry_after_an_approved_call_goes_on_from_it(rig, chat):
    rig.script([Call("publish", text="refund")], [Fail("server")], [Fail("server")], "Refunded.", "Next.")
    chat.ask("hi")
    for step in (lambda: chat.decide(True), chat.retry):
        with pytest.raises(AssertionError):
            step()
    answer = chat.retry()
    assert (answer.text, answer.continues, Entry.objects.count()) == ("Refunded.", True, 1)
    assert rig.requests[3].body == rig.requests[1].body and tools(chat.messages[1])[0]["state"] == "done"
    chat.ask("more")
    assert (rig.requests[4].prompts, rig.requests[4].results) == (["hi", "more"], ["published refund"])


def test_a_retry_of_a_failed_retry_goes_on_from_its_calls(rig, chat):
    rig.script("First.", [Call("record", text="once")], [Fail("server")], [Fail("server")], "Second.")
    chat.ask("hi")
    for _ in range(2):
        with pytest.raises(AssertionError):
            chat.retry()
        assert chat.messages[-1].status == "failed"
    assert chat.retry().text == "Second." and rig.requests[-1].results == ["recorded once"]
    assert [len(tools(message)) for message in chat.messages] == [0, 1, 0, 0]


@pytest.mark.parametrize("call_id", ["same", None])
def test_calls_without_ids_of_their_own_both_run(rig, chat, call_id):
    calls = [Call("record", id=call_id, text="a"), Call("record", id=call_id, text="b")]
    rig.script(calls, "Done.", calls, "Again.")
    assert [part["output"] for part in tools(chat.ask("hi"))] == ["recorded a", "recorded b"]
    assert chat.ask("more").text == "Again." and len(rig.requests[-1].results) == 4


def test_a_denial_tells_the_model_its_reason(rig, chat):
    rig.script([Call("publish", text="refund")], "As you wish.")
    chat.ask("hi")
    chat.decide(False, "Only half of it")
    assert "Only half of it" in rig.requests[-1].results[0]
    assert tools(chat.messages[1])[0]["denialReason"] == "Only half of it"


@hosted_tools
@pytest.mark.parametrize("after_a_call", [False, True])
def test_a_turn_that_breaks_after_a_hosted_tool_leaves_a_sound_history(rig, chat, configure, tool, after_a_call):
    configure(MAX_MODEL_RETRIES=3)
    hosted = Hosted(tool)
    rig.script(*[[Call("echo", value=1)]] * after_a_call, [hosted, "So far", Fail("overloaded")], "Again.")
    with agent.override(native_tools=[hosted.native_tool]):
        name = tools(failure(chat, "hi"))[-1]["name"]
        assert chat.ask("more").text == "Again."
    request = rig.requests[-1]
    assert len(request.calls) == after_a_call and name in " ".join(request.prompts) and request.answers == ["So far"]


@hosted_tools
def test_a_stop_after_a_hosted_tool_leaves_a_sound_history(rig, live, tool, configure):
    gate, hosted = rig.gate(), Hosted(tool)
    configure(agent=Agent(capabilities=[NativeTool(hosted.native_tool)]))
    rig.script([hosted, "So far", gate], "Again.")
    live.stop_at(live.send("hi"), "So far")
    assert live.ask("more").text == "Again." and rig.requests[-1].calls == []


@hosted_tools
def test_a_hosted_tool_that_finished_is_done(rig, chat, tool):
    rig.script([hosted := Hosted(tool), "Found."])
    with agent.override(native_tools=[hosted.native_tool]):
        assert [part["state"] for part in tools(chat.ask("hi"))] == ["done"]


@pytest.mark.parametrize("rig", ["openai-responses", "anthropic"], indirect=True)
@pytest.mark.parametrize(
    ("blocks", "searched", "text"),
    [
        (["I will look.", "It is red."], False, "I will look.\n\nIt is red."),
        (["I looked.", "It is red."], True, "I looked.\n\nIt is red."),
        (['The paper says: "', "it is red", '".'], True, 'The paper says: "it is red".'),
    ],
)
def test_neighbouring_blocks_are_apart_unless_they_share_a_sentence(rig, chat, blocks, searched, text):
    hosted = Hosted("web_search")
    rig.script([*[hosted] * searched, *map(Text, blocks)])
    with agent.override(native_tools=[hosted.native_tool]):
        assert chat.ask("hi").text == text


def test_blank_blocks_between_thoughts_go_back_intact_and_are_not_shown(rig, chat):
    rig.script([Think("PRIVATE one."), Text("\n\n"), Think("PRIVATE two."), Redacted(), Text("Done.")], "Again.")
    assert [part["text"] for part in chat.ask("hi").parts] == ["Done."]
    assert chat.ask("more").text == "Again."
    assert "PRIVATE" not in service.replay(chat.user, chat.conversation_id).model_dump_json()
