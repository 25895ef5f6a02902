"""Whatever runs the host's code on the app's threads does so inside `THREAD_WRAPPER`."""

import threading
from contextlib import contextmanager

from django.db.models.signals import post_init
from pydantic_ai import Agent

from chat_scopes import signals
from chat_scopes.backends.executors import apart_from_tools
from chat_scopes.models import Conversation, Task
from chat_scopes.policy.hooks import await_hook
from chat_scopes.service import schedules
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.upkeep import rounds
from chat_scopes.values.storage_threads import in_storage
from tests.site.workshop.access import projects_for
from tests.site.workshop.models import Project
from tests.support.waiting import eventually
from tests.unit.conftest import ask

local = threading.local()


@contextmanager
def as_middleware(context):
    local.user = context.user.username if context else "nobody"
    try:
        yield
    finally:
        del local.user


def test_every_thread_that_runs_the_hosts_code_is_wrapped(threads, user, project, configure):
    seen = set()

    def note(what):
        thread = threading.current_thread().name.removeprefix("chat-scopes-").partition("_")[0]
        if thread != "MainThread":
            seen.add((what, thread, getattr(local, "user", None)))

    def access(user):
        note("access")
        return projects_for(user)

    def ended(**fields):
        note("receiver")

    agent = Agent(ScriptedModel([call("plain"), call("coroutine")], "Done.", "On time."))
    agent.tool_plain(lambda: note("tool"), name="plain")

    @agent.tool_plain
    async def coroutine():
        post_init.connect(loaded := lambda **fields: note("orm"), Project)
        await Project.objects.afirst()
        post_init.disconnect(loaded, Project)
        await in_storage(note, "storage")
        async with apart_from_tools():
            await await_hook(note, "view")

    configure(agent=agent, access=access, THREAD_WRAPPER=as_middleware, UPKEEP=True)
    signals.turn_ended.connect(ended)
    assert ask(user, project).text == "Done."
    threads.pools.render_for(user.pk, note, "markdown").result()
    schedules.create_task(user, Conversation.objects.get().uuid, "check", cron="0 9 * * *")
    Task.objects.update(due_at=1)
    rounds.start()
    eventually(lambda: not Task.objects.filter(due_at=1).exists())
    eventually(lambda: any(each[0] == "receiver" for each in seen.copy()))

    assert seen >= {
        ("tool", "blocking", "alice"),
        ("orm", "blocking", "alice"),
        ("storage", "blocking", "alice"),
        ("view", "hooks", "alice"),
        ("markdown", "blocking", "nobody"),
        ("access", "service", "alice"),
        ("access", "tasks", "nobody"),
        ("receiver", "store", "nobody"),
    }
    assert [each for each in seen.copy() if each[2] is None] == []


def test_a_wrapper_that_raises_fails_the_turn_and_no_other(threads, user, project, configure):
    def wrapper(context):
        if context and context.prompt == "break":
            raise RuntimeError
        return as_middleware(context)

    async def agent(context):
        yield str(await Project.objects.acount())

    configure(agent=agent, THREAD_WRAPPER=wrapper)
    assert [ask(user, project, prompt).status for prompt in ("break", "hi")] == ["failed", "complete"]
