"""Access can end in mid-turn. The turn then stops, and keeps what has finished."""

import asyncio

import pytest
from pydantic_ai import Agent, ModelResponse, RunContext, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from chat_scopes import ApprovalRequest, Refused, ToolCall, ToolResult, service
from chat_scopes.models import Message
from chat_scopes.runtime import permission
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import tools


def last_answer():
    return Message.objects.filter(role="assistant").latest("pk")


@pytest.fixture(params=["membership", "account"])
def revoke(request, project, django_user_model):
    async def revoke():
        if request.param == "membership":
            await project.members.aclear()
        else:
            await django_user_model.objects.aupdate(is_active=False)

    return revoke


def run(start, *args):
    """The client cannot read an answer for a user who has lost access."""
    with pytest.raises(Refused):
        start(*args)
    return last_answer()


@pytest.mark.parametrize("kind", ["pydantic", "generator"])
def test_a_finished_call_is_kept_and_the_model_is_not_asked_again(kind, revoke, chat, configure):
    async def generator(context):
        yield ToolCall(id="1", name="revoke")
        yield ToolResult(id="1", output=await revoke())
        yield "Done."

    configure(agent=Agent(tools=[revoke]) if kind == "pydantic" else generator)
    chat.model = ScriptedModel(call("revoke"), "Done.")
    answer = run(chat.ask, "hi")
    assert (answer.status, answer.text, [part["state"] for part in tools(answer)]) == ("stopped", "", ["done"])
    assert len(chat.model.requests) <= 1


@pytest.mark.parametrize("kind", ["pydantic", "generator"])
def test_no_tool_starts_after_the_loss(kind, revoke, chat, configure):
    ran, agent = [], Agent()
    agent.tool_plain(name="read")(lambda: ran.append(True))
    agent.instructions(revoke)

    async def generator(context):
        await revoke()
        yield ToolCall(id="1", name="read")
        ran.append(True)

    configure(agent=agent if kind == "pydantic" else generator)
    chat.model = ScriptedModel(call("read"), "Done.")
    assert (run(chat.ask, "hi").status, ran) == ("stopped", [])


@pytest.mark.parametrize("kind", ["pydantic", "generator"])
def test_nor_does_an_approved_one(kind, revoke, chat, configure):
    ran, agent = [], Agent()
    agent.tool_plain(name="refund", requires_approval=True)(lambda: ran.append(True))

    async def generator(context):
        ran.extend(context.decisions)
        yield ApprovalRequest(id="1", name="refund", input={})

    class Revoking:
        async def __aenter__(self):
            await revoke()

        async def __aexit__(self, *error):
            pass

    configure(agent=agent if kind == "pydantic" else generator)
    chat.model = ScriptedModel(call("refund"), "Done.")
    chat.ask("hi")
    configure(TURN_WRAPPER=lambda context: Revoking())
    assert (run(chat.decide, True).status, ran) == ("stopped", [])


def test_one_long_response_stops_too(revoke, chat, configure, monkeypatch):
    async def generator(context):
        yield "Before."
        await revoke()
        while True:
            await asyncio.sleep(0.01)
            yield " More."

    monkeypatch.setattr(permission, "ACCESS_SECONDS", 0)
    configure(agent=generator, MAX_TURN_SECONDS=20)
    answer = run(chat.ask, "hi")
    assert answer.status == "stopped" and answer.text.startswith("Before.")


def test_a_tool_that_asks_again_gets_its_object_or_is_refused(chat, configure):
    found, agent = [], Agent()

    @agent.tool
    def reassign(ctx: RunContext):
        found.append(service.check_access(ctx.deps))
        found[0].members.clear()
        found.append(service.check_access(ctx.deps))

    configure(agent=agent)
    chat.model = ScriptedModel(call("reassign"), "Done.")
    with pytest.raises(AssertionError, match="no access"):
        chat.ask("hi")
    assert found == [chat.scope]


def test_nor_does_a_sub_agents_tool_start_after_the_loss(revoke, chat, configure):
    async def reply(messages, info):
        await revoke()
        return ModelResponse([ToolCallPart("write")])

    async def research():
        await helper.run("Go")

    ran, helper = [], Agent(FunctionModel(reply))
    helper.tool_plain(name="write")(lambda: ran.append(True))
    configure(agent=Agent(tools=[research]))
    chat.model = ScriptedModel(call("research"), "Done.")
    assert (run(chat.ask, "hi").status, ran) == ("stopped", [])


def test_a_tools_save_keeps_what_a_person_changed_meanwhile(chat, configure):
    agent, rows, seen = Agent(), type(chat.scope).objects, []

    @agent.tool_plain
    def person_edits(name: str):
        rows.update(name=name)

    @agent.tool
    def change(ctx: RunContext):
        ctx.deps.scope.name = "The agent's"

    @agent.tool
    def save(ctx: RunContext):
        ctx.deps.scope.save()
        seen.append(rows.get().name)

    edits = [call("person_edits", name=name) for name in ("First", "Second")]
    configure(agent=agent)
    chat.model = ScriptedModel(edits[0], call("save"), call("change"), call("save"), edits[1], call("save"), "Done.")
    chat.ask("hi")
    assert seen == ["First", "The agent's", "Second"]
