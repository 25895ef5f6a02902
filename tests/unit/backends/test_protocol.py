"""Any object with the protocol's `run` gets calls, pauses, usage, and state that follows the branch."""

from dataclasses import replace

import pytest

from chat_scopes import TokenUsage, service
from chat_scopes.backends import compaction, events, wiring
from chat_scopes.backends.base import Done, Paused
from chat_scopes.models import Job, Usage
from chat_scopes.values.memory import State
from tests.unit.conftest import tools


class Counter:
    """Counts the turns of its branch, and asks before it resets the count."""

    def __init__(self):
        self.stored_before_running = []

    retell = staticmethod(compaction.retell_transcript)

    async def run(self, request, emit):
        earlier = request.memory.exchanges
        count = earlier[-1].state.data["count"] if earlier else 0
        reset = events.CallStarted("r", "reset", {"from": count})
        if request.decisions and request.decisions["r"].approved:
            await emit(reset)
            self.stored_before_running.append(await Job.objects.filter(name="reset", state="running").aexists())
            await emit(events.CallEnded("r", "was reset"))
            count = 0
        elif request.context.prompt == "reset":
            await emit(State(format="counter/1", data={"count": count}))
            return Paused([reset])
        await emit(str(count + 1), TokenUsage(model="abacus", input_tokens=2, output_tokens=1))
        await emit(State(format="counter/1", data={"count": count + 1}))
        return Done()


@pytest.fixture
def counter(parrot, monkeypatch):
    backend, wire = Counter(), wiring.wire
    monkeypatch.setattr(wiring, "wire", lambda *args: replace(wire(*args), backend=backend))
    return backend


def test_state_follows_the_branch(chat, counter):
    assert [chat.ask("go").text for _ in range(3)] == ["1", "2", "3"]
    assert chat.retry().text == "3"
    assert chat._answer(lambda: service.edit(chat.user, chat.conversation_id, chat.messages[2].id, "go")).text == "2"
    assert Usage.objects.filter(model="abacus", input_tokens=2).count() == 5


@pytest.mark.parametrize(("approved", "text", "state"), [(True, "1", "done"), (False, "3", "denied")])
def test_a_pause_is_an_approval(approved, text, state, chat, counter):
    chat.ask("go")
    chat.ask("go")
    asked = chat.ask("reset")
    assert (asked.status, tools(asked)[0]["input"]) == ("awaiting_approval", {"from": 2})
    assert chat.decide(approved).text == text
    assert tools(chat.messages[-2])[0]["state"] == state
    assert counter.stored_before_running == [True] * approved
