import asyncio
import json

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext, Tool, ToolReturn
from pydantic_ai.messages import NativeToolCallPart, NativeToolReturnPart, ToolReturnPart
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

from chat_scopes import Source, TokenUsage, ToolCall, ToolResult, service
from chat_scopes.backends.pydantic_ai import sources as web
from chat_scopes.models import Job, Turn, Usage
from chat_scopes.runtime import runner
from chat_scopes.service.conversations import activity
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry
from tests.unit.conftest import tools


def parts_sent(model, request=-1):
    return [part for message in model.requests[request] for part in message.parts]


def sources(message):
    return [(p["url"], p["title"], p["provenance"]) for p in message.parts if p["type"] == "source"]


def test_a_tool_call_is_a_part_and_a_job_with_usage(chat):
    chat.model = ScriptedModel(["Let me see.", call("record", text="x")], "Done.")
    answer = chat.ask("hi")
    assert [part.get("text") or part["output"] for part in answer.parts] == ["Let me see.", "recorded x", "Done."]
    jobs = activity(chat.user, chat.conversation_id).results
    assert sorted(job.type for job in jobs) == ["model", "model", "title", "tool"]
    assert Usage.objects.count() == 3 and Entry.objects.get().text == "x"
    assert "PRIVATE" not in answer.model_dump_json() and "PRIVATE-BRIEFING" in Turn.objects.get().history


def test_failures_have_a_class_and_attempts_but_no_text(chat, configure):
    agent = Agent(retries=5)

    @agent.tool_plain(timeout=0.2)
    async def lookup(how: int):
        if how == 1:
            raise ModelRetry("PRIVATE-HINT")
        if how == 2:
            await asyncio.sleep(60)
        return "found"

    configure(agent=agent)
    chat.model = ScriptedModel(*(call("lookup", how=how) for how in ("x", 1, 2, 3)), "Done.")
    answer = chat.ask("hi")
    assert [(part["failure"], part["attempts"], part["output"]) for part in tools(answer)] == [
        ("bad_arguments", 1, None),
        ("error", 2, None),
        ("timeout", 3, None),
        (None, 4, "found"),
    ]


def test_a_tool_that_raises_fails_the_turn_and_the_next_prompt_works(chat):
    chat.model = ScriptedModel(call("explode"), "Fine.")
    with pytest.raises(AssertionError, match="PRIVATE-EXCEPTION"):
        chat.ask("hi")
    assert [(part["state"], part["failure"]) for part in tools(chat.messages[-1])] == [("failed", "error")]
    assert chat.ask("again").text == "Fine."
    assert [part.part_kind for part in parts_sent(chat.model)] == [
        "user-prompt",
        "tool-call",
        "tool-return",
        "user-prompt",
    ]


@pytest.mark.parametrize("stored", ["", "{", '{"format": "other/9"}', '{"format": "pydantic-ai/1", "data": 3}'])
def test_an_unreadable_history_is_rebuilt_from_the_transcript(stored, chat):
    chat.model = ScriptedModel(call("echo", value="ping"), "Done.", "Again.")
    chat.ask("first")
    Turn.objects.update(history=stored)
    chat.ask("second")
    told = '[Your call of the tool echo with {"value": "ping"} ended as: done. Result: ping]'
    assert [part.content for part in parts_sent(chat.model)] == ["first", told, "Done.", "second"]


def test_the_system_prompt_is_current_at_every_turn(chat, configure, project):
    agent = Agent()

    @agent.system_prompt
    def about(ctx: RunContext):
        return f"About {ctx.deps.scope}"

    configure(agent=agent)
    chat.model = ScriptedModel("One.", "Two.")
    chat.ask("first")
    project.name = "Windmill"
    project.save()
    chat.ask("second")
    assert [part.content for part in parts_sent(chat.model) if part.part_kind == "system-prompt"] == ["About Windmill"]


def test_only_the_named_fields_reach_the_model(chat, configure):
    configure(agent=None, llm="test", fields=["name", "members"], instructions="Be brief.")
    chat.model = ScriptedModel("Yes.")
    chat.ask("hi")
    instructions = chat.model.requests[0][-1].instructions
    assert instructions.startswith("Be brief.") and instructions.endswith(
        '{"name": "Lighthouse", "members": ["alice"]}'
    )
    assert "SECRET" not in repr(chat.model.requests)


def test_an_agent_with_an_output_validator_or_type_answers(chat, configure):
    class Verdict(BaseModel):
        ok: bool

    validated = Agent()
    validated.output_validator(lambda text: text)
    configure(agent=validated)
    chat.model = ScriptedModel("Checked.", call("final_result", ok=True))
    assert chat.ask("hi").text == "Checked."
    configure(agent=Agent(output_type=Verdict))
    assert chat.ask("hi").text == '```json\n{\n  "ok": true\n}\n```'


def test_unstorable_text_is_replaced_wherever_it_comes_from(chat):
    chat.model = ScriptedModel(["a\x00\ud83d", call("echo", value="b\x00")], "c", "d")
    answer = chat.ask("p\x00\udc00")
    assert (chat.messages[0].text, answer.text) == ("p\ufffd\ufffd", "a\ufffd\ufffd\n\nc")
    assert tools(answer)[0]["output"] == "b\ufffd"
    chat.ask("next")
    assert parts_sent(chat.model)[1].content == "a\ufffd\ufffd"


def test_reused_call_ids_make_parts_of_their_own_and_reasoning_makes_none(chat):
    async def stream(messages, info):
        yield {0: DeltaThinkingPart(content="PRIVATE-THOUGHT")}
        yield (
            {1: DeltaToolCall("echo", json.dumps({"value": len(messages)}), tool_call_id="0")}
            if len(messages) < 5
            else "Done."
        )

    chat.model = FunctionModel(stream_function=stream)
    answer = chat.ask("hi")
    assert [part["output"] for part in tools(answer)] == [1, 3]
    assert len({part["toolCallId"] for part in tools(answer)}) == 2 and "PRIVATE" not in answer.model_dump_json()


def test_what_a_client_sees_of_a_call_is_cut(chat, configure):
    configure(MAX_TOOL_CHARACTERS=30)
    chat.model = ScriptedModel(call("echo", value="x" * 40), "Done.")
    (part,) = tools(chat.ask("hi"))
    assert (part["input"], part["output"], part["truncated"]) == ('{"value": "' + "x" * 19, "x" * 30, True)
    assert parts_sent(chat.model)[-1].content == "x" * 40


def test_sources_are_listed_once_under_the_link_policy(chat):
    pages = [
        call("cite", url="https://example.com/a", title="A", provenance="search"),
        call("cite", url="https://example.com/a#part-2", title="B"),
        call("cite", url="https://example.com/a", provenance="page"),
        call("cite", url="https://example.com/a", title="Later", provenance="search"),
        call("cite", url="javascript:alert(1)"),
    ]
    chat.model = ScriptedModel(*pages, "Done.")
    assert sources(chat.ask("hi")) == [
        ("https://example.com/a", "A", "page"),
        ("https://example.com/a#part-2", "B", "page"),
    ]
    assert {part.content for part in parts_sent(chat.model) if isinstance(part, ToolReturnPart)} == {"cited"}


def test_a_providers_own_search_gives_a_row_and_sources_but_no_metadata(chat):
    found = [
        {"type": "web_search_result", "url": "https://example.com/r", "title": "R", "encrypted_content": "PRIVATE"}
    ]

    async def stream(messages, info):
        yield {0: NativeToolCallPart("web_search", {"query": "lamps"}, "s1", provider_name="function")}
        yield {1: NativeToolReturnPart("web_search", found, "s1", provider_name="function")}
        yield "Found."

    chat.model = FunctionModel(stream_function=stream)
    answer = chat.ask("hi")
    assert [(part["input"], part["state"]) for part in tools(answer)] == [({"query": "lamps"}, "done")]
    assert sources(answer) == [("https://example.com/r", "R", "search")] and "PRIVATE" not in answer.model_dump_json()


@pytest.mark.parametrize(
    ("tool", "result", "expected"),
    [
        ("duckduckgo_search", [{"title": "T", "href": "https://a.example", "body": ""}], [("T", "search")]),
        (
            "web_search",
            {"status": "completed", "sources": [{"type": "url", "url": "https://a.example"}]},
            [("", "search")],
        ),
        ("web_search", [{"uri": "https://a.example", "title": "T"}], [("T", "search")]),
        ("web_fetch", {"url": "https://a.example", "title": "T", "content": "text"}, [("T", "page")]),
        ("web_fetch", {"url": "https://a.example", "content": {"title": "T"}}, [("T", "page")]),
        (
            "web_fetch",
            [{"retrieved_url": "https://a.example", "url_retrieval_status": "URL_RETRIEVAL_STATUS_ERROR"}],
            [],
        ),
        ("read_ticket", {"url": "https://a.example"}, []),
    ],
)
def test_web_results_become_sources(tool, result, expected):
    assert web.in_result(tool, result) == [Source(url="https://a.example", title=t, provenance=p) for t, p in expected]


def test_a_generator_yields_typed_events(chat, configure):
    async def agent(context):
        yield ToolCall(id="1", name="count", input={"of": "jobs"})
        yield ToolResult(id="1", output=await Job.objects.filter(state="running").acount())
        yield "One "
        yield Source(url="https://example.com", title="E", provenance="browser")
        yield "sentence."
        yield TokenUsage(model="own", input_tokens=5, output_tokens=2)

    configure(agent=agent)
    answer = chat.ask("hi")
    assert [part["type"] for part in answer.parts] == ["tool", "text", "source"]
    assert (tools(answer)[0]["output"], answer.text) == (1, "One sentence.")
    assert list(Usage.objects.values_list("model", "input_tokens", "output_tokens")) == [("own", 5, 2)]


@pytest.mark.parametrize(("event", "cause"), [(7, "An agent yields str"), (ToolResult(id="9"), "no open ToolCall")])
def test_a_generators_mistake_is_named(event, cause, chat, configure):
    async def agent(context):
        yield event

    configure(agent=agent)
    with pytest.raises(AssertionError, match=cause):
        chat.ask("hi")
    assert service.owning_turn(chat.user, chat.conversation_id) is None


class Verdict(BaseModel):
    amount: int


def test_structured_output_follows_what_the_model_said_on_the_way(chat, configure):
    configure(agent=Agent(output_type=Verdict))
    chat.model = ScriptedModel(["Let me see.", call("final_result", amount=7)])
    assert [part["text"] for part in chat.ask("hi").parts] == ["Let me see.", '```json\n{\n  "amount": 7\n}\n```']


@pytest.mark.parametrize("step", ["PRIVATE\nwords", call("final_result", amount="PRIVATE\nwords")])
def test_what_the_model_wrote_stays_out_of_the_log(chat, configure, caplog, step):
    configure(agent=Agent(output_type=Verdict))
    chat.model = ScriptedModel(*[step] * 5)
    with pytest.raises(AssertionError):
        chat.ask("hi")
    assert "turn failed" in caplog.text and "PRIVATE" not in caplog.text


def test_a_tools_metadata_may_be_any_object(chat, configure):
    configure(agent=Agent(tools=[Tool(lambda: ToolReturn("x", metadata=chat.scope), name="look")]))
    chat.model = ScriptedModel(call("look"), "Done.", "Again.")
    assert [chat.ask("hi").text, chat.ask("more").text] == ["Done.", "Again."]


def test_a_first_turn_that_never_ran_leaves_the_title_to_the_next(chat):
    chat.model = ScriptedModel("Done.")
    chat.conversation_id = service.send(chat.user, "first", scope=chat.scope).conversation_id
    service.force_unlock(chat.user, chat.conversation_id)
    chat.ask("second")
    assert service.describe(chat.user, chat.conversation_id).title


def test_text_that_a_validator_never_passes_is_not_in_the_turns_cause(chat, configure):
    agent = Agent()

    @agent.output_validator
    def check(text: str) -> str:
        raise ModelRetry(f"No card numbers: {text}")

    configure(agent=agent)
    chat.model = ScriptedModel(*["Card 4111 1111"] * 4)
    with pytest.raises(AssertionError):
        chat.ask("hi")
    turn = Turn.objects.values().get()
    assert "OutputRetriesExceeded" in turn["error_cause"] and "4111 1111" not in str(turn)


def test_a_runners_failure_is_logged_without_its_text(caplog):
    async def fail(text):
        raise ValueError(text)

    asyncio.run(runner._logging_failure(fail("private".upper())))
    assert "ValueError" in caplog.text and "PRIVATE" not in caplog.text
