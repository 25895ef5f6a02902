from dataclasses import dataclass
from typing import Any

import pytest
from django.utils.translation import gettext_lazy
from pydantic_ai import Agent, ToolReturn

from chat_scopes import Cited, ToolCall, ToolResult
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry, Project
from tests.unit.conftest import tools


@dataclass
class Found:
    best: Any


RESULTS = {
    "instance": (lambda project: project, lambda shown: shown),
    "queryset": (lambda project: Project.objects.all(), lambda shown: [shown]),
    "values": (lambda project: Project.objects.values("name"), lambda shown: [{"name": "Lighthouse"}]),
    "manager": (lambda project: Project.objects, lambda shown: [shown]),
    "lazy": (lambda project: gettext_lazy("Lamp"), lambda shown: "Lamp"),
    "nested": (lambda project: {gettext_lazy("hits"): (Found(project),)}, lambda shown: {"hits": [{"best": shown}]}),
}


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize("via", ["plain", "async", "cited", "tool return", "generator"])
def test_djangos_own_values_are_results(kind, via, chat, project, configure):
    result, expected = RESULTS[kind]
    wrap = {"cited": lambda value: Cited(value, []), "tool return": ToolReturn}.get(via, lambda value: value)

    async def look_async():
        return result(project)

    async def generator(context):
        yield ToolCall(id="1", name="look")
        yield ToolResult(id="1", output=result(project))

    agent = Agent()
    agent.tool_plain(name="look")(look_async if via == "async" else lambda: wrap(result(project)))
    configure(agent=generator if via == "generator" else agent)
    chat.model = ScriptedModel(call("look"), "Done.")
    (part,) = tools(chat.ask("hi"))
    assert (part["state"], part["output"]) == ("done", expected({"pk": project.pk, "str": "Lighthouse"}))
    assert project.secret not in repr(chat.model.requests)


def test_a_queryset_is_bounded_and_says_so(chat, configure):
    Entry.objects.bulk_create(Entry(process=0) for _ in range(150))
    agent = Agent()
    agent.tool_plain(name="look")(lambda: Entry.objects.all())
    configure(agent=agent)
    chat.model = ScriptedModel(call("look"), "Done.")
    chat.ask("hi")
    *rows, note = chat.model.requests[-1][-1].parts[0].content
    assert len(rows) == 100 and "There are more" in note
