"""What a turn costs, in counts. The benchmarks have the times."""

import asyncio
import json
from contextlib import contextmanager

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db.backends.utils import CursorWrapper

from chat_scopes import service
from chat_scopes.backends import wiring
from chat_scopes.models import Turn
from chat_scopes.routing import with_chat
from chat_scopes.runtime import draft, heartbeat
from chat_scopes.runtime import runner as dispatch
from chat_scopes.service import lists
from chat_scopes.store import leases
from chat_scopes.streaming import hub as feeds
from chat_scopes.streaming.bus import Checkpoint


@pytest.fixture
def counted(monkeypatch):
    """The statements of all threads, less those of the two timers."""
    monkeypatch.setattr(feeds, "POLL_SECONDS", 3600)
    monkeypatch.setattr(heartbeat, "runs", type("Unwatched", (set,), {"copy": lambda self: set()})())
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
        return frames

    return converse


def test_a_turn_costs_the_same_few_statements_and_frames_however_many_deltas(converse, counted, configure, monkeypatch):
    async def agent(context):
        for number in range(int(context.prompt)):
            yield f"{number} "
            await asyncio.sleep(0)

    configure(agent=agent)
    monkeypatch.setattr(draft, "TICK_SECONDS", 3600)
    monkeypatch.setattr(dispatch, "_engine_ticker", draft.Ticker)  # The shared one would stay set for an hour.
    converse("1")
    for deltas in (10, 5000):
        with counted() as statements:
            frames = converse(str(deltas))
        assert len(statements) <= 20 and len(frames) <= 10
        text = json.loads(frames[-2 if "message_complete" in frames[-2] else -3])["data"]["parts"][0]["text"]
        assert text.split() == [str(number) for number in range(deltas)]
        # At most: streamed as text and as HTML, and stored as text and as HTML.
        assert sum(map(len, frames)) <= 4 * len(text) + 3500


def test_a_prompt_is_stored_without_waiting_for_the_agent_to_be_built(user, project, configure):
    configure(agent=None, llm="test", fields=["name"])
    wiring._field_agent.cache_clear()
    assert service.send(user, "hi", scope=project).message.text == "hi"
    assert wiring._field_agent.cache_info().currsize == 0


def test_one_heartbeat_serves_all_turns(user, project, counted):
    for _ in range(10):
        service.send(user, "hi", scope=project)
    Turn.objects.update(status="running")
    drafts = {turn.pk: Checkpoint(1, [{"type": "text", "text": str(turn.pk)}]) for turn in Turn.objects.all()}
    with counted() as statements:
        assert leases.beat(drafts) == dict.fromkeys(drafts, (1, False))
    assert len(statements) == 2
    leases.beat(dict.fromkeys(drafts, Checkpoint(1, [])))
    assert all(turn.draft == drafts[turn.pk].parts for turn in Turn.objects.all())


def test_reads_and_turns_cost_no_more_statements_as_history_grows(chat, parrot, counted):
    costs = set()
    for number in range(30):
        with counted() as statements:
            chat.ask("hi")
            lists.conversations(chat.user, "project", chat.scope.pk)
        if number:
            costs.add(len(statements))
    assert len(costs) == 1
