"""What a host's own tool needs in order to write safely."""

import pytest
from django.core.exceptions import ValidationError
from pydantic_ai import Agent, ApprovalRequired, RunContext

from chat_scopes import ApprovalRequest, ToolResult, TurnContext
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Project
from tests.unit.conftest import ask, tools
from tests.unit.test_cards import card  # noqa: F401


def check(ctx, name):
    if Project.objects.filter(name=name).exists():
        raise ValidationError({"name": "That is taken."})
    if not ctx.tool_call_approved:
        raise ApprovalRequired(metadata={"old": Project.objects.get().name, "token": "PRIVATE"})


async def check_async(ctx, name):
    if await Project.objects.filter(name=name).aexists():
        raise ValidationError({"name": "That is taken."})


def agent_with(validator, model=None):
    agent = Agent(model, deps_type=TurnContext)

    @agent.tool(args_validator=validator, requires_approval=validator is not None)
    def rename(ctx: RunContext[TurnContext], name: str) -> str:
        if not name:
            raise ValidationError("A name cannot be empty.")
        return f"was {ctx.tool_call_metadata['old']}"

    return agent


def test_metadata_reaches_the_card_and_the_approved_call_and_no_client(chat, configure, card):  # noqa: F811
    card("rename", "{{ metadata.old }} to {{ input.name }}")
    configure(agent=agent_with(check))
    chat.model = ScriptedModel(call("rename", name="Harbour"), "Done.")
    answer = chat.ask("hi")
    assert tools(answer)[0]["html"] == "Lighthouse to Harbour" and "PRIVATE" not in answer.model_dump_json()
    chat.decide(True)
    assert tools(chat.messages[1])[0]["output"] == "was Lighthouse"


def test_a_generators_decision_has_its_requests_metadata(chat, configure):
    async def agent(context):
        for decision in context.decisions:
            yield ToolResult(id=decision.id, output=decision.metadata)
        if not context.decisions:
            yield ApprovalRequest(id="1", name="rename", metadata={"old": "Lighthouse"})

    configure(agent=agent)
    chat.ask("hi")
    chat.decide(True)
    assert tools(chat.messages[1])[0]["output"] == {"old": "Lighthouse"}


@pytest.mark.parametrize(
    ("validator", "name", "heard"),
    [
        (check, "Lighthouse", "name: That is taken."),
        (check_async, "Lighthouse", "name: That is taken."),
        (None, "", "A name cannot be empty."),
    ],
)
def test_a_validation_error_is_told_to_the_model_however_often(
    threads, user, project, configure, validator, name, heard
):
    model = ScriptedModel(*[call("rename", name=name)] * 3, "Sorry.")
    configure(agent=agent_with(validator, model))
    answer = ask(user, project)
    assert answer.text == "Sorry." and [part["state"] for part in tools(answer)] == ["failed"] * 3
    assert model.requests[-1][-1].parts[0].content == heard
