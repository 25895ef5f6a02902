"""What a turn costs, in counts. The benchmarks have the times."""

import asyncio
import json
import threading
from contextlib import contextmanager
from unittest import mock

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.backends.utils import CursorWrapper

from chat_scopes import service
from chat_scopes.backends.pydantic_ai.field_agent import field_agent
from chat_scopes.models import Allowance, Turn
from chat_scopes.routing import with_chat
from chat_scopes.runtime import draft, permission
from chat_scopes.runtime.heartbeat import Heartbeat
from chat_scopes.service import inbox
from chat_scopes.store import leases
from chat_scopes.store.leases import Checkpoint
from chat_scopes.streaming import hub
from chat_scopes.transports import session_watch
from tests.site.workshop.models import Project
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def counted(monkeypatch):
    """The statements of all threads, less those of the timers."""
    for name in ("CHECK_SECONDS", "TURN_CHECK_SECONDS", "SIGN_OUT_SECONDS"):
        monkeypatch.setattr(session_watch, name, 3600)
    monkeypatch.setattr(permission, "ACCESS_SECONDS", 3600)
    monkeypatch.setattr(hub, "POLL_SECONDS", 3600)
    monkeypatch.setattr(Heartbeat, "beat", lambda self: None)
    statements, execute = [], CursorWrapper._execute

    def record(cursor, sql, *args):
        if sql.split()[0] in ("SELECT", "INSERT", "UPDATE", "DELETE"):
            statements.append(sql)
        return execute(cursor, sql, *args)

    monkeypatch.setattr(CursorWrapper, "_execute", record)

    @contextmanager
    def counted():
        found, start = [], len(statements)
        yield found
        found.extend(statements[start:])

    return counted


def wait_for_runner(threads):
    """A turn has ended for its readers before its runner is done."""
    eventually(lambda: not threads.runner._unfinished)


@pytest.fixture
def converse(threads, client, user, project):
    client.force_login(user)
    headers = {"host": "desk", "origin": "http://desk", "cookie": f"sessionid={client.session.session_key}"}
    scope = {
        "type": "websocket",
        "path": "/ws/chat/project/",
        "headers": [(k.encode(), v.encode()) for k, v in headers.items()],
    }

    @async_to_sync
    async def converse(content):
        socket = ApplicationCommunicator(with_chat(None), scope)
        await socket.send_input({"type": "websocket.connect"})
        await socket.receive_output(30)
        frame = {"type": "message", "scopeId": project.pk, "content": content}
        await socket.send_input({"type": "websocket.receive", "text": json.dumps(frame)})
        frames = []
        while not frames or json.loads(frames[-1])["type"] != "workflow_complete":
            frames.append((await socket.receive_output(30))["text"])
        await socket.send_input({"type": "websocket.disconnect"})
        await socket.wait(30)
        await asyncio.to_thread(wait_for_runner, threads)
        return frames

    return converse


def test_a_turn_costs_the_same_few_statements_and_frames_however_many_deltas(converse, counted, configure, monkeypatch):
    async def agent(context):
        for number in range(int(context.prompt)):
            yield f"{number} "
            await asyncio.sleep(0)

    configure(agent=agent)
    monkeypatch.setattr(draft, "TICK_SECONDS", 3600)
    converse("1")
    for deltas in (10, 5000):
        with counted() as statements:
            frames = converse(str(deltas))
        assert len(statements) <= 22 and len(frames) <= 10
        assert len([sql for sql in statements if 'FROM "chat_scopes_message"' in sql]) == 1  # For the stored answer.
        text = json.loads(frames[-2 if "message_complete" in frames[-2] else -3])["data"]["parts"][0]["text"]
        assert text.split() == [str(number) for number in range(deltas)]
        # At most: streamed as text and as HTML, and stored as text and as HTML.
        assert sum(map(len, frames)) <= 4 * len(text) + 3500


@pytest.mark.parametrize("action", ["first send", "later send", "retry", "edit"])
def test_an_inline_turn_starts_with_one_commit_and_one_access_check(action, threads, user, project, configure, counted):
    commits, checks, before_text = [], [], []

    async def agent(context):
        before_text.append((len(commits), len(checks)))
        yield "Hello."

    def access(user):
        checks.append(user)
        return Project.objects.all()

    configure(agent=agent, access=access)
    first = service.send(user, "hi", scope=project)
    wait_for_runner(threads)
    start = {
        "first send": lambda: service.send(user, "hi", scope=project),
        "later send": lambda: service.send(user, "hi", conversation_id=first.conversation_id),
        "retry": lambda: service.retry(user, first.conversation_id),
        "edit": lambda: service.edit(user, first.conversation_id, first.message.id, "hello"),
    }[action]
    commit = DatabaseWrapper.commit
    with mock.patch.object(DatabaseWrapper, "commit", lambda self: (commits.append(self), commit(self))):
        checks.clear()
        start()
        eventually(lambda: len(before_text) == 2)
    assert before_text[1] == (1, 1)


@pytest.mark.parametrize("send", ["first", "next", "a minute later"])
def test_nine_statements_on_our_tables_come_before_the_model(send, threads, user, project, configure, counted):
    called, answer = threading.Event(), threading.Event()

    async def agent(context):
        called.set()
        await asyncio.to_thread(answer.wait, PATIENCE)
        yield "Hello."

    configure(agent=agent)
    answer.set()
    first = service.send(user, "hi", scope=project).conversation_id
    wait_for_runner(threads)
    called.clear(), answer.clear()
    if send == "a minute later":
        Allowance.objects.update(resets_at=0)
    with counted() as statements:
        service.send(user, "hi", scope=project, conversation_id=None if send == "first" else first)
        assert called.wait(PATIENCE)
    answer.set()
    assert len([sql for sql in statements if "chat_scopes_" in sql]) <= 9


def test_a_prompt_is_stored_without_waiting_for_the_agent_to_be_built(user, project, configure):
    configure(agent=None, llm="test", fields=["name"])
    field_agent.cache_clear()
    assert service.send(user, "hi", scope=project).message.text == "hi"
    assert field_agent.cache_info().currsize == 0


def test_one_heartbeat_serves_all_turns(user, project, counted):
    for _ in range(10):
        service.send(user, "hi", scope=project)
    Turn.objects.update(status="running")
    drafts = {turn.pk: Checkpoint(1, [{"type": "text", "text": str(turn.pk)}]) for turn in Turn.objects.all()}
    with counted() as statements:
        assert leases.beat(drafts) == dict.fromkeys(drafts, (1, False, False))
    assert len(statements) == 2
    leases.beat(dict.fromkeys(drafts, Checkpoint(1, [])))
    assert all(turn.draft == drafts[turn.pk].parts for turn in Turn.objects.all())


def test_reads_and_turns_cost_no_more_statements_as_history_grows(chat, parrot, counted):
    costs = set()
    for number in range(30):
        with counted() as statements:
            chat.ask("hi")
            inbox.entries(chat.user, query="hi")
        if number:
            costs.add(len(statements))
    assert len(costs) == 1
