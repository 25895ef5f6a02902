"""Text, tools, usage, memory and endings."""

import asyncio
import io
import threading
from contextlib import contextmanager
from operator import add
from typing import Annotated, TypedDict

import pytest
from django.core import checks
from django.utils import timezone
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from PIL import Image

from chat_scopes import File, Source, TurnContext, service
from chat_scopes.models import Job, Summary, Turn, Usage
from chat_scopes.values.memory import CONTINUE
from tests.graphs.conftest import both_providers
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail, Think
from tests.providers.rig import Usage as Tokens
from tests.site.workshop.models import Entry
from tests.support.documents import image
from tests.support.waiting import eventually
from tests.unit.conftest import tools


@tool
def record(text: str, runtime: ToolRuntime[TurnContext]) -> dict:
    """Write an entry."""
    Entry.objects.create(process=0, text=text)
    runtime.stream_writer(Source(url="https://example.com/log", title="Log"))
    return {"project": runtime.context.scope.name}


def graph_of(*nodes, state=MessagesState, **options):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)


def test_an_answer_ends_at_its_limit(live, configure, model, rig):
    configure(agent=create_agent(model, [record]), MAX_ANSWER_CHARACTERS=12)
    rig.script(["word "] * 10 + [Call("record", text="never")])
    live.send("Go on")
    answer = live.last()
    assert (answer.text, answer.cut_short, Entry.objects.count()) == ("word word wo", "length", 0)


@both_providers
def test_an_agent_streams_calls_tools_counts_and_remembers(live, configure, model, rig):
    configure(agent=create_agent(model, [record], system_prompt="Be brief."))
    gate = rig.gate()
    rig.script(
        [Tokens(20, 4, cache_read=8), Think("PRIVATE"), "One ", gate, "moment.", Call("record", text="a")],
        "Done.",
        "Again.",
    )
    conversation = live.send("Log it")
    eventually(lambda: service.replay(live.user, conversation).results[-1].text == "One ")
    gate.open()
    answer = live.last()
    assert [part["type"] for part in answer.parts] == ["text", "tool", "source", "text"]
    assert [part["text"] for part in answer.parts if part["type"] == "text"] == ["One moment.", "Done."]
    (row,) = tools(answer)
    assert (row["state"], row["input"], row["output"]) == ("done", {"text": "a"}, {"project": "Lighthouse"})
    counted = Usage.objects.order_by("pk").values_list("model", "input_tokens", "output_tokens", "estimated")
    assert list(counted) == [(rig.requests[0].model, 20, 4, False), (rig.requests[0].model, 11, 5, False)]
    assert Usage.objects.earliest("pk").cache_read_tokens == 8

    live.ask("And?")
    sent = rig.requests[-1]
    assert (sent.system, sent.prompts, sent.answers) == ("Be brief.", ["Log it", "And?"], ["One moment.", "Done."])
    assert sent.calls == [("record", {"text": "a"})] and "Lighthouse" in sent.results[0]
    assert "Log it" not in Turn.objects.latest("pk").history  # A turn stores only what it added.


def test_a_plain_tool_runs_on_a_tool_thread_after_its_row_is_stored(live, configure, model, rig):
    @contextmanager
    def in_paris(context):
        with timezone.override("Europe/Paris"):
            yield

    def look() -> list:
        """Look around."""
        stored = Job.objects.filter(type="tool", state="running").count()
        return [stored, timezone.get_current_timezone_name(), threading.current_thread().name.split("_")[0]]

    # The user has one tool thread, which the tool holds while its row goes through the hook.
    configure(TOOL_THREADS=3, tool_view=lambda context, name, input, output: (Entry.objects.count(), output))
    configure(agent=create_agent(model, [look]), TURN_WRAPPER=in_paris)
    rig.script(Call("look"), "Seen.")
    assert tools(live.ask("Look"))[0]["output"] == [1, "Europe/Paris", "chat-scopes-blocking"]


def test_limits_end_a_loop_before_the_next_tool_or_request(live, configure, model, rig):
    configure(agent=create_agent(model, [record]), MAX_TOOL_CALLS=1)
    rig.script(Call("record", text="a"), Call("record", text="b"))
    assert live.ask("Loop").status == "failed" and Entry.objects.count() == 1
    configure(MAX_MODEL_REQUESTS=1)
    rig.script(Call("record", text="c"))
    assert live.ask("Loop").status == "failed" and len(rig.requests) == 3
    configure(MAX_MODEL_REQUESTS=5, BUDGET=lambda user, scope: Entry.objects.filter(text="d") and timezone.now())
    rig.script(Call("record", text="d"))
    assert live.ask("Loop").error.retry_at and len(rig.requests) == 4


def test_other_keys_follow_the_branch_and_the_hosts_checkpointer_is_not_used(chat, configure):
    class Counting(MessagesState):
        seen: Annotated[list, add]

    def count(state):
        reply = f"{state['seen']} after {len(state['messages'])}"
        return {"seen": [state["messages"][-1].text], "messages": [{"role": "assistant", "content": reply}]}

    own = InMemorySaver()
    configure(agent=graph_of(count, state=Counting, checkpointer=own))
    assert [chat.ask(prompt).text for prompt in "ab"] == ["[] after 1", "['a'] after 3"]
    assert chat.retry().text == "['a'] after 3"
    chat.edit(chat.messages[2].id, "c")
    assert chat.ask("d").text == "['a', 'c'] after 5"
    configure(CONTEXT_MESSAGES=4)
    assert chat.ask("e").text.startswith("['a', 'c', 'd'] after") and Summary.objects.exists()
    assert not own.storage


def test_a_graph_that_trims_its_messages_keeps_them_trimmed(chat, configure):
    def trim(state):
        seen = "+".join(message.text for message in state["messages"] if message.type == "human")
        return {"messages": [*(RemoveMessage(old.id) for old in state["messages"][:-1]), AIMessage(seen)]}

    configure(agent=graph_of(trim))
    assert [chat.ask(prompt).text for prompt in "abc"] == ["a", "a+b", "b+c"]


def test_only_what_is_meant_for_the_user_is_shown_and_all_is_counted(live, configure, model, rig):
    class Route(TypedDict):
        to: str

    async def consult() -> str:
        """Ask a colleague."""
        return (await create_agent(model).ainvoke({"messages": "Well?"}))["messages"][-1].text

    async def route(state):
        await model.with_config(tags=["nostream"]).ainvoke("Plan")
        await model.with_structured_output(Route, method="json_mode").ainvoke("Where?")

    def copy(state):
        return {"messages": [AIMessage(model.invoke("On a thread").text)]}

    async def block(state):  # A common mistake, which must not lock the loop up.
        return {"messages": [model.invoke("On the loop")]}

    graph = StateGraph(MessagesState).add_sequence([route, ("inner", create_agent(model, [consult])), copy, block])
    configure(agent=graph.add_edge(START, "route").compile())
    rig.script("A plan", '{"to": "desk"}', Call("consult"), "Advice", "One.", "Two.", "Three.")
    answer = live.ask("Go")
    assert [part.get("text") or part["output"] for part in answer.parts] == ["Advice", "One.", "Two.", "Three."]
    assert Usage.objects.count() == 7


def test_parallel_replies_are_not_mixed(live, configure, model, rig):
    gate = rig.gate()

    async def first(state):
        return {"messages": [await model.ainvoke("1")]}

    async def second(state):
        await asyncio.to_thread(gate.wait_for_arrival)
        reply = await model.ainvoke("2")
        gate.open()
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_node(first).add_node(second)
    configure(agent=graph.add_edge(START, "first").add_edge(START, "second").compile())
    rig.script(["a", gate, "b"], ["x", "y"])
    assert [part["text"] for part in live.ask("Go").parts] == ["ab", "xy"]
    assert Usage.objects.filter(estimated=False).count() == 2


@both_providers
def test_stop_keeps_the_text_and_the_next_prompt_works(live, configure, model, rig):
    held, release = threading.Event(), threading.Event()

    def wait() -> str:
        """Block."""
        held.set()
        release.wait(30)
        return "late"

    configure(agent=create_agent(model, [record, wait]))
    rig.script(["Half", rig.gate()], [Call("record", text="a"), Call("wait")], "Fine.")
    live.stop_at(live.send("One"), "Half")
    assert (live.last().status, live.last().text) == ("stopped", "Half") and Usage.objects.get().estimated
    conversation = live.send("Two")
    eventually(lambda: held.is_set() and Job.objects.filter(name="record", state="done").exists())
    service.force_unlock(live.user, conversation)
    assert {row["name"]: row["state"] for row in tools(live.last())} == {"record": "done", "wait": "interrupted"}
    release.set()
    assert live.ask("Three").text == "Fine."
    done, unknown = rig.requests[-1].results
    assert rig.requests[-1].answers == ["Half"] and "Lighthouse" in done and "may or may not" in unknown


def test_retry_after_a_fault_does_not_repeat_a_tool(chat, configure, model, rig):
    configure(agent=create_agent(model, [record]))
    rig.script(Call("record", text="a"), Fail("overloaded"), "Done.")
    assert failure(chat, "Log it").error.reason == "overloaded"
    assert chat.retry().text == "Done." and Entry.objects.count() == 1
    assert rig.requests[-1].calls == [("record", {"text": "a"})] and rig.requests[-1].prompts[-1] == CONTINUE


def test_failed_calls_are_rows_and_show_no_exception(chat, configure, model, rig):
    def explode() -> str:
        """Fail."""
        raise RuntimeError("PRIVATE")

    configure(agent=create_agent(model, [record, explode]))
    rig.script(Call("record", wrong=1), Call("unknown"), Call("explode"), "Fine.")
    answer = failure(chat, "Go")
    assert [(row["name"], row["failure"]) for row in tools(answer)] == [
        ("record", "bad_arguments"),
        ("unknown", "error"),
        ("explode", "error"),
    ]
    assert "PRIVATE" not in str(answer) and chat.ask("And now?").text == "Fine."


@both_providers
def test_the_providers_faults_have_their_reasons(chat, configure, model, rig):
    configure(agent=create_agent(model, [record]))
    for fault, reason in {"rate_limit": "rate_limited", "bad_key": "misconfigured", "server": "overloaded"}.items():
        rig.script(Fail(fault))
        assert failure(chat, "Hello").error.reason == reason
    rig.script([], ["So far", Call("record", text="cut"), End("length")], Fail("too_long"), "Shorter.")
    assert "empty" in failure(chat, "Hello").error.message
    assert chat.ask("Write").cut_short == "length" and not Entry.objects.exists()
    assert chat.ask("More").text == "Shorter." and Summary.objects.exists()


@both_providers
def test_files_and_the_page_reach_the_graph_and_a_file_comes_back(live, configure, model, rig, settings, tmp_path):
    @tool
    def export(runtime: ToolRuntime[TurnContext]) -> str:
        """Export the open tab."""
        runtime.stream_writer(File(name="tab.txt", data=runtime.context.page["tab"].encode()))
        return "Given."

    settings.MEDIA_ROOT, picture, scope = tmp_path, io.BytesIO(), live.where["scope"]
    configure(agent=create_agent(model, [export]), attachments=True)
    Image.new("RGB", (40, 40), "red").save(picture, "PNG")
    uploads = {"notes.txt": b"High water at six", "red.png": picture.getvalue()}
    ids = [service.upload(live.user, name, data, scope=scope).id for name, data in uploads.items()]
    rig.script(Call("export"), "Here.", "Still red.")
    receipt = service.send(live.user, "Look", scope=scope, files=ids, context={"tab": "tides"})
    live.where["conversation_id"] = receipt.conversation_id
    assert [(part["name"], part["size"]) for part in live.last().parts if part["type"] == "file"] == [("tab.txt", 5)]
    assert live.ask("And now?").text == "Still red."
    base64_of_a_png = "iVBORw0KGgo"
    for request in rig.requests:
        assert str(request.body).count("High water at six") == str(request.body).count(base64_of_a_png) == 1
    assert not Turn.objects.filter(history__contains=base64_of_a_png).exists()


@pytest.mark.parametrize(
    "refusal", [Fail("invalid", message="Bad content"), Fail("no_model", message="No endpoint takes image input")]
)
def test_an_image_that_the_model_refuses_fails_no_prompt(live, configure, model, rig, settings, tmp_path, refusal):
    settings.MEDIA_ROOT, scope = tmp_path, live.where["scope"]
    configure(agent=create_agent(model, []), attachments=True)
    rig.script(refusal, "Blind.", "Later.")
    file = service.upload(live.user, "long.png", image(size=(100, 2000)), scope=scope)
    live.where["conversation_id"] = service.send(live.user, "Look", scope=scope, files=[file.id]).conversation_id
    assert (live.last().text, live.ask("And now?").text) == ("Blind.", "Later.")
    assert [str(request.body).count("iVBORw0KGgo") for request in rig.requests] == [2, 0, 0]
    assert service.replay(live.user, live.where["conversation_id"]).results[0].parts[1]["notice"] == "not_seen"


def test_a_graph_that_cannot_be_run_is_reported_by_the_checks(configure):
    class NoMessages(TypedDict):
        topic: str

    def node(state):
        return {}

    for graph, hint in [
        (graph_of(node, state=NoMessages), '"messages"'),
        (graph_of(node, interrupt_before=["node"]), "interrupt()"),
        (StateGraph(MessagesState), "compile()"),
    ]:
        configure(agent=graph)
        (error,) = [found for found in checks.run_checks() if found.id == "chat_scopes.E007"]
        assert hint in error.hint
