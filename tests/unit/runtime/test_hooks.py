import threading
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

import pytest
from asgiref.sync import sync_to_async
from django.db import connection
from django.utils import translation
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from chat_scopes import service
from chat_scopes.models import Conversation, Job
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Entry, Project
from tests.support.waiting import eventually
from tests.unit.conftest import ask, tools

acting = ContextVar("acting", default=None)


@contextmanager
def plain_wrapper(context):
    token = acting.set(context.user.username)
    with translation.override("de"):
        yield
    acting.reset(token)
    Entry.objects.create(author="wrapper", process=0)


@asynccontextmanager
async def async_wrapper(context):
    token = acting.set(context.user.username)
    with translation.override("de"):
        yield
    acting.reset(token)
    await Entry.objects.acreate(author="wrapper", process=0)


@pytest.mark.parametrize("wrapper", [plain_wrapper, async_wrapper])
def test_tools_see_what_the_wrapper_sets_and_nothing_of_the_caller(wrapper, threads, user, project, configure):
    caller = ContextVar("caller", default="unset")
    agent = Agent(ScriptedModel([call("plain"), call("coroutine")], "Done."))

    @agent.tool_plain
    def plain():
        return [acting.get(), translation.get_language(), caller.get()]

    @agent.tool_plain
    async def coroutine():
        return [acting.get(), translation.get_language(), caller.get()]

    configure(agent=agent, TURN_WRAPPER=wrapper)
    caller.set("leaked")
    assert [part["output"] for part in tools(ask(user, project))] == [["alice", "de", "unset"]] * 2
    assert Entry.objects.get().author == "wrapper"


def test_host_code_runs_on_the_tool_threads_and_leaves_no_connection(threads, user, project, configure):
    seen = []
    agent = Agent(ScriptedModel(call("look"), "Done."))

    def note():
        seen.append((threading.current_thread().name, connection.cursor().db))

    agent.instructions(note)

    @agent.tool_plain
    async def look():
        await sync_to_async(note)()

    configure(agent=agent)
    assert ask(user, project).status == "complete"
    assert len(seen) == 3 and all(name.startswith("chat-scopes-blocking") for name, _ in seen)
    eventually(lambda: all(database.connection is None for _, database in seen))


def test_one_users_blocked_tools_leave_threads_for_another(threads, user, stranger, project, configure):
    release, started = threading.Event(), []
    agent = Agent()

    @agent.tool_plain
    def block(wait: bool):
        started.append(wait)
        return release.wait(60) if wait else "quick"

    models = {
        user: ScriptedModel([call("block", wait=True)] * 30, "Done."),
        stranger: ScriptedModel(call("block", wait=False), "Done."),
    }
    configure(agent=agent, llm_for=lambda scope, who: models[who])
    project.members.add(stranger)
    slow = service.send(user, "hi", scope=project)
    eventually(lambda: Job.objects.filter(state="running").count() == 30)
    assert tools(ask(stranger, project))[0]["output"] == "quick"
    release.set()
    assert len(tools(service.wait(user, slow.conversation_id))) == 30


def test_the_tenants_model_serves_turns_and_titles(chat, configure):
    async def model_for(scope, user):
        assert await Project.objects.aget(pk=scope.pk)
        return ScriptedModel(f"For {user}")

    configure(llm_for=model_for, TITLE_LLM="test")
    assert chat.ask("hi").text == "For alice"
    assert Conversation.objects.get().title == "Scripted"


@pytest.mark.parametrize(("reply", "title"), [("**Lamp**", "Lamp"), ('""', ""), (RuntimeError(), "The prompt")])
def test_a_title_neither_delays_nor_fails_a_turn(reply, title, threads, user, project, configure):
    release, asked = threading.Event(), []

    def titler(messages, info):
        asked.append((info.function_tools, info.instructions))
        release.wait(60)
        if isinstance(reply, Exception):
            raise reply
        return ModelResponse([TextPart(reply)])

    async def stream(messages, info):
        yield "Answer."

    configure(llm_for=lambda scope, user: FunctionModel(titler, stream_function=stream))
    assert ask(user, project, "The prompt").text == "Answer."
    renamed = service.send(user, "Another", scope=project).conversation_id
    eventually(lambda: len(asked) == 2)
    service.rename(user, renamed, "Mine")
    release.set()
    eventually(lambda: Job.objects.filter(type="title").count() == 2)
    assert [row.title for row in Conversation.objects.order_by("pk")] == [title, "Mine"]
    assert asked == [([], None)] * 2


@pytest.mark.parametrize(
    ("view", "shown"),
    [
        (lambda context, name, input, output: ({"value": "…"}, output and len(output)), ({"value": "…"}, 6)),
        (lambda *call: None, (None, None)),
        (lambda *call: 1 / 0, (None, None)),
    ],
)
def test_the_tool_view_decides_what_is_stored_for_clients(view, shown, chat, configure):
    configure(tool_view=view)
    chat.model = ScriptedModel(call("echo", value="secret"), "Done.")
    (part,) = tools(chat.ask("hi"))
    assert (part["input"], part["output"]) == shown == Job.objects.values_list("input", "output").get(type="tool")
    assert chat.model.requests[-1][-1].parts[0].content == "secret"


def test_parallel_calls_are_shown_in_the_models_order(chat, configure):
    async def slow_for_the_first(context, name, input, output):
        for _ in range(100 if input == {"value": 1} else 0):
            await sync_to_async(int)()
        return input, output

    configure(tool_view=slow_for_the_first)
    chat.model = ScriptedModel([call("echo", value=1), call("echo", value=2)], "Done.")
    assert [part["input"]["value"] for part in tools(chat.ask("hi"))] == [1, 2]


def test_a_tool_that_exits_the_interpreter_fails_its_own_turn_only(threads, user, project, configure):
    agent = Agent(ScriptedModel(call("leave"), "Still here."))

    @agent.tool_plain
    def leave():
        raise SystemExit

    configure(agent=agent)
    assert ask(user, project).status == "failed"
    assert ask(user, project).text == "Still here."
