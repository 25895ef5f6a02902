"""The test client keeps sub-agents off the network."""

import pytest
from pydantic_ai import Agent, models

from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.agent import agent as on_the_provider
from tests.unit.conftest import tools


def test_a_sub_agent_is_refused_its_provider_and_can_have_a_script(chat, configure, local_provider):
    helper, prompt = Agent(on_the_provider.model), local_provider.script("From the provider")

    async def consult() -> str:
        return (await helper.run(prompt)).output

    configure(agent=Agent(tools=[consult]))
    chat.model = ScriptedModel(call("consult"), call("consult"), "Done.")
    with pytest.raises(AssertionError, match="Model requests are not allowed"):
        chat.ask("Ask")
    with helper.override(model=ScriptedModel("Advice")):
        assert tools(chat.ask("Ask"))[0]["output"] == "Advice"
    assert not local_provider.requests(prompt) and models.ALLOW_MODEL_REQUESTS
