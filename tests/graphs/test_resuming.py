"""Retry, Continue and recovery go on from a graph's finished work."""

import json
import threading
from base64 import b64encode
from random import Random

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model
from langchain.tools import tool
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from chat_scopes import service
from chat_scopes.models import Job, StoredFile, Summary, Turn
from chat_scopes.store.endings import Ending
from chat_scopes.values.memory import CONTINUE, State
from tests.graphs.test_interrupts import WithDeltas, WithTranscript, entries, note, rows
from tests.graphs.test_turns import graph_of
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail
from tests.site.workshop.models import Entry
from tests.support.documents import image
from tests.support.waiting import eventually
from tests.unit.conftest import refusal, tools

send_mail = tool(note)


def mail(state):
    send_mail.invoke({"text": "mail"})
    return {"messages": [AIMessage("Sent.")]}


async def quiet_mail(state, runtime=None):
    await send_mail.ainvoke({"text": "mail"})


@pytest.fixture
def write(model):
    async def write(state):
        return {"messages": [await model.ainvoke([each for each in state["messages"] if each.text != "Sent."])]}

    return write


def loop_of(write, *functions):
    graph = StateGraph(MessagesState).add_node(write).add_node("tools", ToolNode(functions))
    return graph.add_edge(START, "write").add_conditional_edges("write", tools_condition).add_edge("tools", "write")


def inside(graph):
    return StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile()


def texts(message):
    return [part["text"] for part in message.parts if part.get("text")]


def crash(runtime):
    """Recover the running turn from its rows alone, as another process would."""
    runtime.runner.end(Turn.objects.get(status="running"), Ending(status=Turn.Status.INTERRUPTED))


@pytest.mark.parametrize("shape", ["plain", "checkpointer", "subgraph", "task", "parallel"])
def test_retry_goes_on_after_the_mail(chat, configure, rig, write, shape):
    async def both(state):
        await task(mail)(None)
        return await write(state)

    async def late(state):
        await task(eventually)(entries)
        return await write(state)

    parallel = StateGraph(MessagesState).add_node(mail).add_node(late).add_edge(START, "mail").add_edge(START, "late")
    graphs = {
        "plain": graph_of(mail, write),
        "checkpointer": graph_of(mail, write, checkpointer=InMemorySaver()),
        "subgraph": inside(graph_of(mail, write)),
        "task": graph_of(both),
        "parallel": parallel.compile(),
    }
    configure(agent=graphs[shape])
    rig.script(Fail("overloaded"), Fail("overloaded"), "Done.", "Next.")
    failure(chat, "Mail it")
    with pytest.raises(AssertionError):
        chat.retry()
    assert "Done." in texts(chat.retry()) and entries() == ["mail"]
    assert rig.requests[-1].prompts == ["Mail it"]
    assert "".join(message.text for message in chat.messages).count("Sent.") == (shape != "task")
    assert "checkpoints" not in Turn.objects.latest("pk").history
    chat.ask("Again")
    assert rig.requests[-1].prompts == ["Mail it", "Again"] and rig.requests[-1].answers.count("Done.") == 1


@pytest.mark.parametrize("schema", [MessagesState, WithDeltas, WithTranscript])
def test_retry_skips_plain_nodes_and_asks_again_an_edge_that_failed(chat, configure, model, rig, schema):
    def plain(state):
        note("plain")
        return {"messages": [AIMessage("Noted.")]}

    def look(state):
        return {"messages": [AIMessage("Looked.")]}

    async def route(state):
        return (await model.with_config(tags=["nostream"]).ainvoke("Where?")).text

    def last(state):
        return {"messages": [AIMessage("+".join(message.text for message in state["messages"]))]}

    graph = StateGraph(schema).add_sequence([plain, look]).add_node(last).add_conditional_edges("look", route)
    configure(agent=graph.add_edge(START, "plain").compile())
    rig.script(Fail("overloaded"), "last")
    assert failure(chat, "Go").text == "Noted."
    assert texts(chat.retry()) == ["Looked.", "Go+Noted.+Looked."] and entries() == ["plain"]


def test_a_crash_goes_on_past_plain_nodes_and_finishes_the_text(live, threads, configure, rig, write):
    def plain(state):
        note("plain")

    configure(agent=inside(graph_of(plain, mail, write)))
    rig.script(["The first half", rig.gate()], "The first half and the rest.", "Fine.")
    live.send("Go")
    eventually(lambda: "half" in str(Turn.objects.get().draft))
    crash(threads)
    assert live.last().status == "complete" and entries() == ["mail", "plain"]
    assert (rig.requests[-1].answers, rig.requests[-1].prompts) == (["The first half"], ["Go", CONTINUE])
    assert texts(live.last()) == ["The first half and the rest.", "Sent."]


def test_continue_after_the_length_limit_does_not_mail_again(chat, configure, rig, write):
    configure(agent=graph_of(mail, write))
    rig.script(["The start", End("length")], "The start and the end.")
    assert chat.ask("Go").cut_short == "length"
    assert chat.continue_answer().cut_short is None and entries() == ["mail"]
    assert (rig.requests[-1].answers, rig.requests[-1].prompts) == (["The start"], ["Go", CONTINUE])


@pytest.mark.parametrize("shape", ["one node", "approved node", "after a cut", "middleware", "no checkpoints"])
def test_a_call_that_cannot_be_skipped_is_repeated_only_on_request(chat, configure, model, rig, write, shape):
    async def both(state):
        await send_mail.ainvoke({"text": "mail"})
        return await write(state)

    def approved(state):
        interrupt("Send it?")
        note("mail")
        return {"messages": [model.invoke("Report")]}

    graphs = {
        "one node": graph_of(both),
        "approved node": graph_of(approved),
        "after a cut": graph_of(write, mail),
        "middleware": create_agent(model, middleware=[before_model(quiet_mail)]),
        "no checkpoints": inside(graph_of(mail, write, checkpointer=False)),
    }
    configure(agent=graphs[shape])
    rig.script(["Cut", End("length")] if shape == "after a cut" else Fail("overloaded"), "Done.")
    if failure(chat, "Go", must_fail=False).status == "awaiting_approval":
        with pytest.raises(AssertionError):
            chat.decide(True)
    assert refusal(chat.continue_answer) == "would_repeat" and entries() == ["mail"]
    answer = chat.continue_answer(repeat=True)
    answer = chat.decide(True) if shape == "approved node" else answer
    assert "Done." in answer.text and entries() == ["mail", "mail"]


@pytest.mark.parametrize("shape", ["by hand", "agent inside"])
def test_a_crash_inside_a_tool_runs_no_call_of_its_round_again(live, threads, configure, model, rig, write, shape):
    held, release = [], threading.Event()

    def wait() -> str:
        """Block."""
        held.append(State.loads(Turn.objects.latest("pk").history).repeats_calls)
        release.wait(30)
        return "late"

    by_hand = shape == "by hand"
    configure(agent=loop_of(write, note, wait).compile() if by_hand else inside(create_agent(model, [note, wait])))
    rig.script([Call("note", text="a"), Call("wait")], "Done.")
    live.send("Go")
    eventually(lambda: held and Job.objects.filter(name="note", state="done").exists())
    crash(threads)
    answer = live.last()
    release.set()
    assert (answer.text, tools(answer), entries(), held) == ("Done.", [], ["a"], [False])
    done, unknown = rig.requests[-1].results
    assert done == "noted" and "may or may not" in unknown


def test_an_approval_does_not_run_the_other_calls_of_its_node_again(chat, configure, rig, write):
    async def ask(text: str) -> str:
        """Needs approval."""
        await task(eventually)(entries)
        return await send_mail.ainvoke(text) if interrupt(text) else "declined"

    configure(agent=loop_of(write, note, ask).compile())
    rig.script([Call("note", text="free"), Call("ask", text="a")], "Done.")
    chat.ask("Go")
    assert chat.decide(True).text == "Done." and entries() == ["a", "free"]


def test_an_interrupt_that_an_earlier_release_stored_resumes(chat, configure):
    def send(state):
        return {"messages": [AIMessage(f"Sent: {interrupt('Send it?')}")]}

    configure(agent=graph_of(mail, send))
    chat.ask("Go")
    stored = json.loads(Turn.objects.get().history)
    data = {key: stored["data"][key] for key in ("messages", "replaces_earlier", "unmerged", "values")}
    data["pause"] = {key: stored["data"]["pause"][key] for key in ("checkpoints", "waiting")}
    Turn.objects.update(history=json.dumps(stored | {"data": data}))
    assert chat.decide(True).text == "Sent: True" and entries() == ["mail"]


def test_a_pipeline_goes_on_without_an_image_that_its_model_refuses(live, configure, rig, write, settings, tmp_path):
    def plain(state):
        note("plain")

    settings.MEDIA_ROOT, scope = tmp_path, live.where["scope"]
    configure(agent=graph_of(plain, write), attachments=True)
    rig.script(Fail("invalid", message="Bad content"), "Blind.")
    file = service.upload(live.user, "red.png", image(), scope=scope)
    live.where["conversation_id"] = service.send(live.user, "Look", scope=scope, files=[file.id]).conversation_id
    assert (live.last().text, entries()) == ("Blind.", ["plain"])
    assert ["iVBORw0KGgo" in str(request.body) for request in rig.requests] == [True, False]


def test_a_graph_that_has_lost_its_next_node_fails_and_the_chat_goes_on(chat, configure, rig, write):
    configure(agent=graph_of(mail, write))
    rig.script(Fail("overloaded"))
    failure(chat, "Go")
    configure(agent=graph_of(mail))
    with pytest.raises(AssertionError):
        chat.retry()
    assert entries() == ["mail"] and chat.ask("Again").text == "Sent."


@pytest.mark.parametrize("shape", ["agent", "pipeline"])
def test_a_typed_message_runs_what_was_approved_and_answers_no_question(chat, configure, model, rig, shape):
    def ask() -> str:
        """Ask."""
        return note(interrupt("To whom?", response_schema=str))

    asking = HumanInTheLoopMiddleware({"note": True}, interrupt_mode="per_call")
    agent = create_agent(model, [note, ask], middleware=[asking])
    configure(agent=agent if shape == "agent" else inside(agent))
    rig.script([Call("note", text="a"), Call("note", text="b"), Call("ask")], "Understood.")
    waiting = chat.ask("Go")
    approval = next(row for row in tools(waiting) if row["input"] == {"text": "a"})
    service.decide(chat.user, chat.conversation_id, approval["toolCallId"], True)
    assert chat.ask("Only that").text == "Understood." and entries() == ["a"]
    assert sorted(rows(chat)) == [("ask", "denied"), ("note", "denied"), ("note", "done")]
    assert {message.status for message in chat.messages} <= {"complete", "awaiting_approval"}
    approved, denied, unanswered = rig.requests[-1].results
    assert approved == "noted" and ("reject" in denied or denied == unanswered) and "not carried out" in unanswered


def test_a_node_whose_question_was_declined_gets_no_answer(chat, configure):
    def address(state):
        note(interrupt("To whom?", response_schema=str))

    def send(state):
        return {"messages": [AIMessage(f"Sent: {interrupt('Send it?')}")]}

    graph = StateGraph(MessagesState).add_node(address).add_node(send)
    configure(agent=graph.add_edge(START, "address").add_edge(START, "send").compile())
    chat.ask("Go")
    chat.decide(True)
    assert len(tools(chat.ask("Never mind"))) == 2  # The graph has started anew.
    assert chat.messages[2].text == "Sent: True" and entries() == []


@pytest.mark.parametrize("shape", ["agent", "pipeline"])
def test_a_result_that_overflows_the_context_is_shortened_and_not_fetched_again(chat, configure, model, rig, shape):
    def read() -> str:
        """Read the log."""
        return note("read") + "line " * 20_000

    agent = create_agent(model, [read])
    configure(agent=agent if shape == "agent" else graph_of(quiet_mail, ("inner", agent)))
    rig.script("The first answer.", Call("read"), Fail("too_long"), "Done.", "Fine.")
    chat.ask("Hello")
    answer = chat.ask("Read it")
    assert texts(answer)[-1] == "Done." and entries().count("read") == 1 and tools(answer)[-1]["shortened"]
    assert entries().count("mail") == (2 if shape == "pipeline" else 0) and Summary.objects.exists()
    assert chat.ask("And?").text.endswith("Fine.")
    for sent in rig.requests[-2:]:
        assert "bytes cut" in sent.results[0] and "The first answer." not in sent.answers
        assert sent.prompts.count("Read it") == 1


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
def test_a_tools_images_are_stored_once_and_not_in_the_turns_row(live, configure, model, rig, settings, tmp_path):
    images = [b64encode(Random(seed).randbytes(150_000)).decode() for seed in range(3)]

    def photos() -> list:
        """Take photos."""
        note("photos")
        return [{"type": "image", "base64": data, "mime_type": "image/png"} for data in images]

    settings.MEDIA_ROOT = tmp_path
    configure(agent=inside(create_agent(model, [photos])))
    rig.script(Call("photos"), Fail("overloaded"), "Three.")
    assert live.ask("Look").status == "failed"
    service.retry(live.user, live.where["conversation_id"])
    assert live.last().text == "Three." and Entry.objects.count() == 1
    assert all(data in str(rig.requests[-1].body) for data in images)
    assert max(len(turn.history) for turn in Turn.objects.all()) < 30_000
    assert StoredFile.objects.count() <= 2 * len(images)
