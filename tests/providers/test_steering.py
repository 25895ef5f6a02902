"""A queued message is heard at the agent's next step, with all that the agent has found."""

import asyncio
import threading

import pytest
from pydantic_ai import Agent, ToolReturn
from pydantic_ai.capabilities import NativeTool

from chat_scopes import SaveState, Source, ToolCall, ToolResult, service
from chat_scopes.models import Job, Turn
from chat_scopes.runtime import heartbeat
from chat_scopes.store import leases
from tests.providers.conftest import hosted_tools
from tests.providers.rig import Call, Hosted, Think
from tests.support.waiting import eventually
from tests.unit.conftest import refusal, tools

one_protocol = pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)


class Slow:
    """A tool's work, which the test ends."""

    def __init__(self):
        self.runs, self.done = [], threading.Event()

    def __call__(self, what: str) -> str:
        self.runs.append(what)
        assert self.done.wait(60)
        return f"found {what}"


def is_steered(runtime):
    return any(running.call.steering.is_wanted for running in list(runtime.bus.writers.values()))


def steer_during(slow, live, runtime, prompt="Look it up", calls=1):
    """Returns the answer that gave way, and the one that followed it."""
    conversation = live.send(prompt)
    eventually(lambda: len(slow.runs) == calls)
    live.send("Correction")
    service.steer(live.user, conversation)
    eventually(lambda: is_steered(runtime))
    slow.done.set()
    last = service.wait(live.user, conversation, timeout=60)
    steered = service.replay(live.user, conversation).results[-3]
    assert (steered.status, steered.steered, last.status, last.steered) == ("stopped", True, "complete", False)
    return steered, last


def steer_after_hosted_tool(rig, live, runtime, hosted, *rest):
    """Steers in the text that follows the provider's own tool. Returns that answer."""
    gate = rig.gate()
    rig.script([hosted, "So far", gate, ", so good.", *rest], "Heard.")
    conversation = live.send("Look it up")
    eventually(lambda: service.replay(live.user, conversation).results[-1].text == "So far")
    live.send("Correction")
    service.steer(live.user, conversation)
    eventually(lambda: is_steered(runtime))
    gate.open()
    assert service.wait(live.user, conversation, timeout=60).text == "Heard."
    assert len(rig.requests) == 2 and rig.requests[-1].prompts[-1] == "Correction"
    return service.replay(live.user, conversation).results[-3]


@pytest.fixture
def slow(configure):
    slow, agent = Slow(), Agent()

    @agent.tool_plain
    def look(what: str) -> ToolReturn:
        return ToolReturn(slow(what), content=f"more on {what}")

    @agent.tool_plain(requires_approval=True)
    def publish(what: str) -> str:
        return slow(what)

    @agent.tool_plain(sequential=True)
    def change(what: str) -> str:
        return slow(what)

    configure(agent=agent)
    yield slow
    slow.done.set()


def test_calls_end_and_the_next_request_has_their_results_and_the_correction(rig, live, threads, slow):
    rig.script([Think("Hm."), "Looking.", Call("look", what="a"), Call("look", what="b")], "Heard.")
    steered, last = steer_during(slow, live, threads, calls=2)
    assert [call["state"] for call in tools(steered)] == ["done", "done"] and last.text == "Heard."
    _, request = rig.requests
    assert "found a" in request.results[0] and "found b" in request.results[1] and "more on b" in str(request.body)
    assert request.prompts[-1] == "Correction" and Job.objects.filter(type="model").count() == 2


@one_protocol
@pytest.mark.parametrize("tool", ["change", "publish"])
def test_a_call_that_has_not_begun_is_neither_run_nor_asked_about(rig, live, threads, slow, tool):
    rig.script([Call("change", what="a"), Call(tool, what="b")], "Heard.")
    steer_during(slow, live, threads)
    assert slow.runs == ["a"] and rig.requests[-1].results[0] == "found a"


@one_protocol
def test_a_text_ends_at_once_and_is_kept(rig, live, slow):
    slow.done.set()
    rig.script([Call("look", what="a")], ["So far", rig.gate(), "never"], "Heard.")
    conversation = live.send("Look it up")
    eventually(lambda: service.replay(live.user, conversation).results[-1].text == "So far")
    assert refusal(service.steer, live.user, conversation) == "conflict"
    live.send("Correction")
    service.steer(live.user, conversation)
    assert service.wait(live.user, conversation, timeout=60).text == "Heard."
    assert (rig.requests[-1].results, rig.requests[-1].answers) == (["found a"], ["So far"])


@hosted_tools
def test_a_response_with_a_hosted_tool_is_finished_but_its_own_calls_do_not_run(rig, live, threads, configure, tool):
    hosted, runs = Hosted(tool), []
    agent = Agent(capabilities=[NativeTool(hosted.native_tool)])
    agent.tool_plain(name="change")(lambda: runs.append("change"))
    configure(agent=agent)
    steered = steer_after_hosted_tool(rig, live, threads, hosted, Call("change"))
    assert (steered.text, steered.steered, runs) == ("So far, so good.", True, [])
    assert rig.requests[-1].of("hosted_result")


@one_protocol
def test_withdrawing_the_message_calls_it_off(rig, live, threads, slow):
    rig.script([Call("look", what="a")], "Done.")
    conversation = live.send("Look it up")
    eventually(lambda: slow.runs)
    queued = service.send(live.user, "Correction", conversation_id=conversation)
    service.steer(live.user, conversation)
    eventually(lambda: is_steered(threads))
    service.withdraw(live.user, conversation, queued.message.id)
    eventually(lambda: not is_steered(threads))
    slow.done.set()
    last = service.wait(live.user, conversation, timeout=60)
    assert (last.text, last.status, last.steered) == ("Done.", "complete", False)


@one_protocol
def test_a_heartbeat_that_has_read_just_before_does_not_call_it_off(rig, live, threads, slow, monkeypatch):
    def beat_and_then_steer(*arguments, beat=leases.beat):
        pulses = beat(*arguments)
        if threading.current_thread() is this_thread:
            service.steer(live.user, conversation)
            eventually(lambda: is_steered(threads))
        return pulses

    rig.script([Call("look", what="a")], "Heard.")
    conversation, this_thread = live.send("Look it up"), threading.current_thread()
    eventually(lambda: slow.runs)
    live.send("Correction")
    monkeypatch.setattr(leases, "beat", beat_and_then_steer)
    heartbeat._save(list(threads.bus.writers.values()), lease_seconds=None)
    slow.done.set()
    assert service.wait(live.user, conversation, timeout=60).text == "Heard."
    assert rig.requests[1].prompts[-1] == "Correction"


@one_protocol
def test_a_stop_overrules_it_and_steering_again_answers_the_queue(rig, live, slow):
    rig.script([Call("look", what="a")], "Heard.")
    conversation = live.send("Look it up")
    eventually(lambda: slow.runs)
    live.send("Correction")
    service.steer(live.user, conversation)
    service.force_unlock(live.user, conversation)
    _, stopped, queued = service.replay(live.user, conversation).results
    assert (stopped.status, stopped.steered, queued.status) == ("stopped", False, "queued")
    assert service.steer(live.user, conversation) == Turn.objects.latest("pk").uuid
    assert service.wait(live.user, conversation, timeout=60).text == "Heard."


@one_protocol
def test_a_generator_keeps_what_follows_its_result_and_is_told_of_the_call(live, threads, configure, rig):
    slow, contexts = Slow(), []

    async def agent(context):
        contexts.append(context)
        if context.prompt == "Correction":
            yield "Heard."
            return
        yield ToolCall(id="1", name="look", input={"what": "a"})
        yield ToolResult(id="1", output=await asyncio.to_thread(slow, "a"))
        yield Source(url="https://example.com/a")
        yield SaveState({"seen": "a"})
        await asyncio.Future()  # Its model thinks for long.

    configure(agent=agent)
    steered, _ = steer_during(slow, live, threads)
    assert [part["type"] for part in steered.parts] == ["tool", "source"]
    assert contexts[-1].state == {"seen": "a"} and "found a" in contexts[-1].history[-1].text
