"""Access can end in mid-turn."""

import pytest
from pydantic_ai import Agent, RunContext

from chat_scopes import ToolCall, service
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import tools


@pytest.mark.parametrize("kind", ["pydantic", "generator"])
def test_no_tool_starts_for_a_user_who_was_deactivated(kind, chat, configure, django_user_model):
    ran, agent = [], Agent()

    @agent.tool_plain
    async def deactivate():
        ran.append(await django_user_model.objects.aupdate(is_active=False))

    async def generator(context):
        for number in "12":
            yield ToolCall(id=number, name="deactivate")
            await deactivate()

    configure(agent=agent if kind == "pydantic" else generator)
    chat.model = ScriptedModel(call("deactivate"), call("deactivate"), "Done.")
    with pytest.raises(AssertionError, match="account is no longer active"):
        chat.ask("hi")
    assert len(ran) == 1


def test_a_tool_may_end_access_and_a_tool_that_asks_again_is_refused(chat, configure):
    written, agent = [], Agent()

    @agent.tool
    def reassign(ctx: RunContext):
        service.check_access(ctx.deps).members.clear()

    @agent.tool
    async def write(ctx: RunContext):
        written.append(await service.acheck_access(ctx.deps))

    configure(agent=agent)
    chat.model = ScriptedModel(call("write"), call("reassign"), call("write"), "Done.")
    with pytest.raises(AssertionError, match="no access"):
        chat.ask("hi")
    chat.scope.members.add(chat.user)
    assert [part["state"] for part in tools(chat.messages[-1])] == ["done", "done", "failed"] and written == [
        chat.scope
    ]
