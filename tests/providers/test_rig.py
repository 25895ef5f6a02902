"""An ordinary conversation works on all four protocols, and the rig is as strict as it claims."""

import asyncio
from dataclasses import replace

import pytest
from pydantic_ai import ModelHTTPError
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelOverloadedError
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
)

from chat_scopes import models
from tests.providers.conftest import hosted_tools
from tests.providers.rig import Call, Fail, Hosted, Redacted, Text, Think, Usage
from tests.site.workshop.agent import agent
from tests.site.workshop.models import Entry

PROMPT = ModelRequest.user_text_prompt("Hi")


def test_text_is_answered_and_sent_back_with_the_next_prompt(rig, chat):
    rig.script(["Hel", "lo."], "Again.")
    assert [chat.ask("one").text, chat.ask("two").text] == ["Hello.", "Again."]
    assert rig.requests[1].texts == [("user", "one"), ("assistant", "Hello."), ("user", "two")]
    assert "help alice with Lighthouse" in rig.requests[1].system


def test_a_tool_runs_and_the_model_gets_its_result(rig, chat):
    rig.script([Think("A note is wanted."), Redacted(), "Noting.", Call("record", text="lamp")], "Noted.")
    answer = chat.ask("Note the lamp.")
    assert [part.get("text") or part["state"] for part in answer.parts] == ["Noting.", "done", "Noted."]
    assert Entry.objects.get().text == "lamp" and "record" in rig.requests[0].tools
    assert (rig.requests[1].calls, rig.requests[1].results) == ([("record", {"text": "lamp"})], ["recorded lamp"])


def test_the_turn_and_its_title_are_charged_as_the_provider_counted(rig, chat):
    rig.script([Usage(120, 30), "Hello."])
    rig.script_asides([Usage(40, 4), "A greeting"])
    chat.ask("Hi")
    charged = models.Usage.objects.values_list("input_tokens", "output_tokens", "estimated")
    assert sorted(charged) == [(40, 4, False), (120, 30, False)]
    assert models.Conversation.objects.get().title == "A greeting" and len(rig.asides) == 1


@hosted_tools
def test_a_hosted_tool_is_shown_and_the_conversation_goes_on(rig, chat, tool):
    rig.script([hosted := Hosted(tool), "Found."], "Again.")
    with agent.override(native_tools=[hosted.native_tool]):
        answer = chat.ask("When is high water?")
        assert chat.ask("Thanks.").text == "Again."
    assert (answer.parts[0]["type"], answer.text) == ("tool", "Found.")
    assert len(rig.requests[1].of("hosted_call", "hosted_result")) == 2


def test_a_gate_holds_the_rest_of_a_stream(rig):
    gate = rig.gate()
    rig.script(["Before", gate, " and after."])

    async def read():
        async with model_request_stream(rig.model(), [PROMPT]) as stream:
            async for _ in stream:
                if not gate.opened.is_set() and stream.get().text:
                    await asyncio.to_thread(gate.wait_for_arrival)
                    assert stream.get().text == "Before"
                    gate.open()
            return stream.get().text

    assert asyncio.run(read()) == "Before and after."


@pytest.mark.parametrize("before", [[], ["Half"]], ids=["as a status", "inside the stream"])
def test_a_fault_reaches_the_client_as_its_provider_reports_it(rig, before):
    rig.script([*before, Fail("overloaded")])

    async def read():
        async with model_request_stream(rig.model(), [PROMPT], model_settings={"max_retries": 0}) as stream:
            return [event async for event in stream]

    with pytest.raises(ModelOverloadedError) as caught:
        asyncio.run(read())
    assert caught.value.in_stream == bool(before)


def ask(rig, *history):
    """One request that does not pass through the app."""
    return asyncio.run(model_request(rig.model(), [PROMPT, *history]))


def refusal(rig, *history):
    with pytest.raises(ModelHTTPError) as caught:
        ask(rig, *history)
    rig.problems.clear()
    assert caught.value.status_code == 400
    return str(caught.value.body)


CALL, RESULT = ToolCallPart("record", {}, "same"), ToolReturnPart("record", "recorded", "same")


def test_unpaired_and_repeated_calls_are_refused(rig):
    assert "no results" in refusal(rig, ModelResponse([CALL]), PROMPT)
    assert "answers no call" in refusal(rig, ModelResponse([TextPart("Hello.")]), ModelRequest([RESULT]))
    assert "not unique" in refusal(rig, ModelResponse([CALL, CALL]), ModelRequest([RESULT, RESULT]))


def test_a_blank_answer_is_refused(rig):
    assert "non-empty" in refusal(rig, ModelResponse([TextPart(" ")]), PROMPT)


def without(response, unwanted):
    return replace(response, parts=[part for part in response.parts if not unwanted(part)])


@pytest.mark.parametrize(("rig", "tool"), [("anthropic", "mcp"), ("gemini", "file_search")], indirect=["rig"])
def test_a_hosted_result_without_its_call_is_refused(rig, tool):
    rig.script_asides([Hosted(tool), "Found."])
    response = ask(rig)
    assert ask(rig, response, PROMPT).text == rig.TITLE
    unpaired = without(response, lambda part: isinstance(part, NativeToolCallPart))
    assert "server tool block" in refusal(rig, unpaired, PROMPT)


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_thinking_must_come_back_as_it_was_sent(rig):
    rig.script_asides([Think("First."), Text("\n\n"), Think("Second."), "Done."])
    response = ask(rig)
    assert ask(rig, response, PROMPT).text == rig.TITLE
    assert "cannot be modified" in refusal(rig, without(response, lambda part: part.content == "\n\n"), PROMPT)
    reworded = [replace(part, content="Other.") if isinstance(part, ThinkingPart) else part for part in response.parts]
    assert "invalid signature" in refusal(rig, replace(response, parts=reworded), PROMPT)
