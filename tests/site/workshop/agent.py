"""A Pydantic AI agent on the OpenAI protocol, with the kinds of tool that a host writes."""

import base64
import json
import os
import time
from http.client import HTTPConnection
from typing import Any

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from chat_scopes import Cited, File, Source, TurnContext
from chat_scopes.toolsets import ask_toolset, task_toolset
from tests.site.workshop.models import Entry
from tests.site.workshop.sdk import client

model = OpenAIChatModel("agent", provider=OpenAIProvider(openai_client=client))
agent = Agent(model, deps_type=TurnContext, toolsets=[task_toolset(), ask_toolset()])


@agent.instructions
def briefing(ctx: RunContext[TurnContext]) -> str:
    project = ctx.deps.scope
    return (
        f"PRIVATE-BRIEFING: help {ctx.deps.user.get_username()} with {project}, of {project.members.count()} members."
    )


@agent.tool
def record(ctx: RunContext[TurnContext], text: str, gate: str | None = None, seconds: float = 0) -> str:
    """Write an entry, then block this thread for some time or until the test opens the gate."""
    Entry.objects.create(author=ctx.deps.user.get_username(), text=text, process=os.getpid())
    time.sleep(seconds)
    if gate:
        connection = HTTPConnection(client.base_url.host, client.base_url.port)
        try:
            connection.request("GET", f"/gates/{gate}")
            connection.getresponse().read()
        finally:
            connection.close()
    return f"recorded {text}"


@agent.tool(requires_approval=True)
def publish(ctx: RunContext[TurnContext], text: str, gate: str | None = None, seconds: float = 0) -> str:
    """Like `record`, once the owner approves."""
    record(ctx, text, gate, seconds)
    return f"published {text}"


@agent.tool_plain
def cite(url: str, title: str = "", provenance: str = "page") -> Cited:
    """Return a result with a source."""
    return Cited("cited", sources=[Source(url=url, title=title, provenance=provenance)])


@agent.tool_plain
def give(name: str, data: str) -> File:
    """Give the user a file, whose `data` is in base64."""
    return File(name=name, data=base64.b64decode(data))


@agent.tool_plain
async def echo(value: Any, times: int = 1) -> Any:
    """Return the value, repeated."""
    return value if times == 1 else value * times


@agent.tool_plain
def parse(document: str) -> Any:
    """Parse JSON, which can give text that a model cannot put in an argument."""
    return json.loads(document)


@agent.tool_plain
def explode() -> str:
    """Raise an exception whose text no client may see."""
    raise RuntimeError("PRIVATE-EXCEPTION")
