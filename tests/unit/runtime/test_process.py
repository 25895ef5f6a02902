"""One object owns a process's threads: none before it is used, and none after it stops."""

import asyncio
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from chat_scopes import service, signals
from chat_scopes.models import Turn
from chat_scopes.runtime import background, process
from chat_scopes.store import leases
from tests.support.waiting import PATIENCE, eventually
from tests.unit.conftest import ask

SETUP = """
import os, sys, threading, django
django.setup()
from chat_scopes.runtime import process
def names():
    return sorted(thread.name for thread in threading.enumerate() if thread.name.startswith("chat-scopes"))
"""


def python(code):
    env = os.environ | {"TEST_SITE": '{"CHAT_SCOPES": {"UPKEEP": true}}'}
    command = [sys.executable, "-W", "ignore", "-c", SETUP + code]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("chat-scopes")}


@pytest.mark.parametrize("use", ["routing.with_chat(None)", "routing.websocket_urlpatterns"])
def test_upkeep_starts_when_a_server_takes_the_route_and_again_in_a_forked_child(use):
    lines = python(f"""
from chat_scopes import routing, service, tasks, urls
print(names())
{use}
print(names(), flush=True)
parent = process.current()
if not os.fork():
    {use}
    print(names(), process.current() is parent, flush=True)
    os._exit(0)
os.wait()
""")
    threads = ["chat-scopes-cleanup", "chat-scopes-recovery", "chat-scopes-tasks"]
    assert lines == ["[]", f"{threads}", f"{threads} False"]


def test_a_master_that_forks_before_it_serves_keeps_no_thread():
    lines = python("""
from chat_scopes import routing
routing.with_chat(None)
if not os.fork():
    os._exit(0)
os.wait()
print(names())
""")
    assert lines == ["[]"]


def test_thread_pools_still_work_while_the_runtime_shuts_down_at_exit():
    """This rests on a private name of Python's."""
    assert python(
        "process.current().stop = lambda: print(process.current().pools.broker.submit(abs, -1).result())"
    ) == ["1"]


def test_among_greenlets_no_event_loop_starts_and_upkeep_takes_no_work(configure, monkeypatch, caplog):
    configure(UPKEEP=True)
    monkeypatch.setitem(sys.modules, "gevent.monkey", SimpleNamespace(is_module_patched={"threading"}.__contains__))
    runtime, rounds = process.Runtime(), []
    with pytest.raises(ImproperlyConfigured, match="gthread"):
        runtime.loop.get()
    runtime.start(recovery=lambda: rounds.append("recovery"))
    try:
        eventually(lambda: "cannot run under gevent" in caplog.text)
    finally:
        runtime.stop()
    assert not rounds


def test_stopping_waits_for_a_commands_turns_and_leaves_no_thread(threads, user, project, parrot, monkeypatch):
    monkeypatch.setattr(background, "STOP_SECONDS", PATIENCE)
    monkeypatch.setattr(background.Repeater.stop, "__defaults__", (PATIENCE,))
    before = our_threads()
    ask(user, project)
    conversation = service.send(user, "last", scope=project).conversation_id
    started = our_threads() - before
    threads.stop()
    assert service.replay(user, conversation).results[-1].status == "complete"
    assert len(started) >= 4 and not any(thread.is_alive() for thread in started)


def test_a_slow_receiver_does_not_hold_up_the_sender(threads, user, project, parrot):
    release = threading.Event()

    def receiver(**fields):
        assert release.wait(60)

    signals.turn_started.connect(receiver)
    conversation = service.send(user, "hi", scope=project).conversation_id
    assert service.owning_turn(user, conversation)
    release.set()
    assert service.wait(user, conversation).status == "complete"


def test_a_runner_that_is_stopping_leaves_new_turns_for_another(threads, user, project, parrot):
    threads.runner.stop(wait=False)
    service.send(user, "hi", scope=project)
    assert (Turn.objects.get().status, threads.bus.writers) == ("pending", {})


def test_a_server_gives_its_turns_up_with_their_text(threads, user, project, configure):
    async def agent(context):
        yield "so far"
        await asyncio.Event().wait()

    configure(agent=agent)
    process.current().start(recovery=lambda: None)
    service.send(user, "hi", scope=project)
    (running,) = threads.bus.writers.values()
    eventually(lambda: running.checkpoint.seq)
    threads.stop()
    assert Turn.objects.get().draft == [{"type": "text", "text": "so far"}]
    assert eventually(lambda: leases.expired().count()) == 1
