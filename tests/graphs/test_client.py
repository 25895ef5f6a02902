"""The test client with LangChain, in a transaction that is never committed."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry, Project
from tests.unit.conftest import tools


@tool
def rename(name: str) -> int:
    """Rename every project."""
    Entry.objects.create(process=0, text=name)
    return Project.objects.update(name=name)


def test_the_script_answers_for_a_graphs_model_and_plain_tools_use_the_orm(chat, configure, model, rig):
    configure(agent=create_agent(model, [rename]))
    chat.model = ScriptedModel([call("rename", name="a"), call("rename", name="b")], "Renamed.")
    answer = chat.ask("Rename")
    assert answer.text == "Renamed." and [row["output"] for row in tools(answer)] == ["1", "1"]
    assert Entry.objects.count() == 2 and chat.model.requests[-1][-1].text == "1"
    chat.model = TestModel()
    with pytest.raises(AssertionError, match="no step"):
        chat.ask("Again")
    assert rig.requests == rig.asides == []


def test_a_generator_may_run_a_plain_tool_and_a_fake_model(chat, configure):
    async def agent(context):
        yield f"{await rename.ainvoke({'name': 'a'})} "
        yield (await FakeListChatModel(responses=["renamed"]).ainvoke("x")).text

    configure(agent=agent)
    chat.model = ScriptedModel()
    assert chat.ask("Rename").text == "1 renamed"


def test_a_langchain_sub_agent_takes_the_next_step(chat, configure, model, rig):
    def consult() -> str:
        return "".join(chunk.text for chunk in model.stream("Well?"))

    configure(agent=Agent(tools=[consult]))
    chat.model = ScriptedModel(call("consult"), "Advice", "Done.")
    assert tools(chat.ask("Ask"))[0]["output"] == "Advice" and rig.requests == []
