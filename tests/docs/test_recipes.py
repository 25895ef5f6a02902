"""The recipes for MCP and OpenTelemetry, run as printed in this process."""

import logging
import socket
import sys
import threading
from contextlib import contextmanager
from types import ModuleType

import pytest
import uvicorn
from celery import Celery, current_app
from celery.contrib.testing.worker import start_worker
from django.core import signing
from mcp.server.mcpserver import Context, MCPServer
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent

from chat_scopes import tasks
from chat_scopes.models import Turn
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.docs.manual import blocks
from tests.support.waiting import eventually
from tests.unit import conftest as unit
from tests.unit.conftest import ask, tools

configure, project, stranger, threads, user = unit.configure, unit.project, unit.stranger, unit.threads, unit.user


@pytest.fixture(autouse=True)
def root_logger(monkeypatch):
    """Celery's worker and the MCP server set up logging for the whole process, and later tests read the log."""
    root = logging.getLogger()
    level = root.level
    monkeypatch.setattr(root, "handlers", root.handlers[:])
    yield
    root.setLevel(level)


def recipe(heading):
    module = ModuleType("recipe")
    exec(*blocks("recipes.md", "python", heading), vars(module))
    return module


@pytest.fixture
def wiki(settings):
    """A real MCP server on loopback. Gives the calls that it has served, each with the user of its token."""
    server, served = MCPServer("wiki", log_level="WARNING"), []

    def serve(name, context):
        served.append((name, signing.loads(context.headers["authorization"].removeprefix("Bearer "), salt="wiki")))
        return f"{name} for {served[-1][1]}"

    @server.tool()
    def search_wiki(word: str, context: Context) -> str:
        return serve("search", context)

    @server.tool()
    def delete_page(title: str, context: Context) -> str:
        return serve("delete", context)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings.WIKI_MCP_URL = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        http = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, ws="none", loop="asyncio"))
        thread = threading.Thread(target=http.run, args=([listener],))
        thread.start()
        eventually(lambda: http.started)
        yield served
        http.should_exit = True
        thread.join()


def test_mcp_tools_run_as_their_user_and_wait_for_approval(wiki, configure, user, stranger, project):
    configure(agent=recipe("An MCP server").agent)
    project.members.add(stranger)
    model = ScriptedModel(call("delete_page", title="Old"), call("search_wiki", word="tide"), "Found.", "Deleted.")
    alice, bruno = ChatClient(user, project, model=model), ChatClient(stranger, project, model=model)
    assert alice.ask("Delete it").status == "awaiting_approval" and wiki == []
    assert tools(bruno.ask("Search"))[0]["output"] == "search for bruno"
    assert alice.decide(True).text == "Deleted."
    assert wiki == [("search", "bruno"), ("delete", "alice")]


@pytest.fixture
def spans(monkeypatch):
    """A tracer provider can be set only once in a process, so the accessor for it is replaced."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setattr("pydantic_ai.models.instrumented.get_tracer_provider", lambda: provider)
    return exporter


@contextmanager
def celery_worker():
    """Celery's own worker on a thread of this process, where the exporter can be read."""
    before, app = current_app._get_current_object(), Celery(broker="memory://", set_as_current=False, fixups=[])
    app.conf.update(broker_transport_options={"polling_interval": 0.05}, worker_hijack_root_logger=False)
    assert tasks.run_turn and "chat_scopes.run_turn" in app.tasks
    try:
        with start_worker(app, perform_ping_check=False):
            yield
    finally:
        before.set_current()
        before.set_default()


@pytest.mark.parametrize("runner", ["inline", "celery"])
def test_a_turn_is_one_trace(threads, spans, configure, user, project, monkeypatch, runner):
    def look_up(word: str) -> str:
        with trace.get_tracer("host").start_as_current_span("query"):
            return "found"

    chat = ModuleType("desk.chat")
    chat.agent = Agent(ScriptedModel(call("look_up", word="PRIVATE"), "One.", "Two."), name="desk", tools=[look_up])
    monkeypatch.setitem(sys.modules, "desk.chat", chat)
    configure(agent=chat.agent, TURN_WRAPPER=recipe("OpenTelemetry").turn_span, RUNNER=runner)
    with celery_worker():
        assert [ask(user, project, "PRIVATE").text for _ in range(2)] == ["One.", "Two."]

    ended = {span.context.span_id: span for span in spans.get_finished_spans()}

    def path(span):
        return [*(path(ended[span.parent.span_id]) if span.parent else []), span.name.split()[0]]

    turns = [span for span in ended.values() if span.parent is None]
    assert [span.attributes["chat.workflow_id"] for span in turns] == [str(t.uuid) for t in Turn.objects.order_by("pk")]
    first = [span for span in ended.values() if span.context.trace_id == turns[0].context.trace_id]
    assert ["/".join(path(span)) for span in first] == [
        "chat/invoke_agent/chat",
        "chat/invoke_agent/execute_tool/query",
        "chat/invoke_agent/execute_tool",
        "chat/invoke_agent/chat",
        "chat/invoke_agent",
        "chat",
    ]
    assert "PRIVATE" not in "".join(span.to_json() for span in ended.values())
