"""What one user, or one slow hook, can take of a process."""

import asyncio
import weakref
from contextlib import aclosing

import pytest
from asgiref.sync import async_to_sync

from chat_scopes import Refused, service
from chat_scopes.policy import hooks
from chat_scopes.policy.limits import Limiter
from chat_scopes.runtime import pacing
from chat_scopes.transports import frames
from tests.support.waiting import PATIENCE, eventually
from tests.unit.conftest import ask
from tests.unit.transports.conftest import until


def stop_frame(project):
    return {"type": "force_unlock", "scopeId": project.pk}


def test_one_users_slow_frames_take_half_the_threads(socket_of, access, parrot, configure, user, stranger, project):
    configure(SERVICE_THREADS=6)
    access.blocked.append(user)

    async def hog():
        async with socket_of(user) as socket:
            await socket.send_json_to(stop_frame(project))
            await until(socket, "unlocked")

    @async_to_sync
    async def scene():
        hogs = asyncio.gather(*(hog() for _ in range(10)))
        await asyncio.to_thread(eventually, lambda: len(access.calls) >= 3)
        async with socket_of(stranger) as socket:
            await socket.send_json_to({"type": "message", "scopeId": project.pk, "content": "hi"})
            await until(socket, "workflow_complete")
        assert access.calls.count(user) == 3
        access.opened.set()
        await hogs

    scene()


def test_one_users_long_answers_take_one_rendering_thread(
    socket_of, access, parrot, user, stranger, project, monkeypatch
):
    conversations = [service.send(user, "long", scope=project).conversation_id for _ in range(8)]
    for conversation in conversations:
        service.wait(user, conversation)
    begun = []

    def render(text):
        if text.startswith("long"):
            begun.append(text)
            access.opened.wait(PATIENCE)
        return text

    async def hog(conversation):
        async with socket_of(user) as socket:
            load = {"type": "load_conversation", "scopeId": project.pk, "conversationId": str(conversation)}
            await socket.send_json_to(load)
            await until(socket, "history_complete")

    @async_to_sync
    async def scene():
        hogs = asyncio.gather(*map(hog, conversations))
        await asyncio.to_thread(eventually, lambda: begun and len(access.calls) == 8)
        async with socket_of(stranger) as socket:
            await socket.send_json_to({"type": "message", "scopeId": project.pk, "content": "hi"})
            await until(socket, "workflow_complete")
        assert len(begun) == 1
        access.opened.set()
        await hogs

    access.calls.clear()
    monkeypatch.setattr(pacing, "MAX_LOADING_SECONDS", 0.01)
    monkeypatch.setattr("chat_scopes.rendering.render", render)
    scene()


def test_a_users_sockets_load_one_at_a_time(threads, configure, monkeypatch):
    configure(MAX_READS_PER_SECOND=10_000)
    monkeypatch.setattr(pacing, "MAX_LOADING_SECONDS", PATIENCE)
    log = []

    async def load(user):
        async with pacing.loading(user):
            log.append(f"{user} begins")
            await asyncio.sleep(0)
            log.append(f"{user} ends")

    @async_to_sync
    async def scene():
        await asyncio.gather(load("busy"), load("busy"), load("other"))

    scene()
    assert log == ["busy begins", "other begins", "busy ends", "other ends", "busy begins", "busy ends"]


def test_a_users_requests_render_one_page_at_a_time(threads, chat, parrot, stranger, monkeypatch):
    def render(text):
        held.append([threads.limiter.rendering(user.pk).locked() for user in (chat.user, stranger)])
        return text

    held = []
    chat.ask("hi")
    monkeypatch.setattr("chat_scopes.rendering.render", render)
    service.replay(chat.user, chat.conversation_id)
    assert held == [[True, False]]


def test_an_idle_socket_keeps_none_of_its_frames(socket_of, user):
    class Text(str):
        """Unlike a plain string, it can be watched."""

    @async_to_sync
    async def scene():
        async with socket_of(user) as socket:
            watched = weakref.ref(text := Text('{"type": "ping"}'))
            await socket.send_to(text)
            del text
            await until(socket, "pong")
            await asyncio.to_thread(eventually, lambda: watched() is None)

    scene()


def test_an_idle_socket_does_not_keep_its_replay(socket_of, parrot, user, project, monkeypatch):
    conversation = service.send(user, "hi", scope=project).conversation_id
    service.wait(user, conversation)
    watched, encode = [], frames.encode
    monkeypatch.setattr(frames, "encode", lambda event: watched.append(weakref.ref(event)) or encode(event))

    @async_to_sync
    async def scene():
        async with socket_of(user) as socket:
            load = {"type": "load_conversation", "scopeId": project.pk, "conversationId": str(conversation)}
            await socket.send_json_to(load)
            await until(socket, "history_complete")
            await asyncio.to_thread(eventually, lambda: [event() for event in watched] == [None])

    scene()


def test_a_handshake_does_not_wait_while_every_thread_is_in_a_hook(socket_of, access, configure, user, project):
    configure(SERVICE_THREADS=1)
    access.blocked.append(user)

    @async_to_sync
    async def scene():
        async with socket_of(user) as stuck:
            await stuck.send_json_to(stop_frame(project))
            await asyncio.to_thread(eventually, lambda: access.calls)
            async with socket_of(user) as another:
                await another.send_json_to({"type": "ping"})
                await until(another, "pong")
            assert await stuck.receive_nothing(0)
            access.opened.set()

    scene()


def test_a_closed_socket_keeps_its_messages_and_drops_its_loads(socket_of, access, parrot, user, project):
    first, second = (service.send(user, "hi", scope=project).conversation_id for _ in range(2))
    for conversation in (first, second):
        service.wait(user, conversation)
    access.calls.clear()
    access.blocked.append(user)

    @async_to_sync
    async def scene():
        async with socket_of(user) as socket:
            for conversation in [first] * 50 + [second]:
                load = {"type": "load_conversation", "scopeId": project.pk, "conversationId": str(conversation)}
                await socket.send_json_to(load)
            await socket.send_json_to({"type": "message", "content": "last words"})
            await asyncio.to_thread(eventually, lambda: access.calls)
            access.blocked.clear()

    scene()
    assert service.wait(user, second).text == "last words #3"
    assert len(service.replay(user, first).results) == 2
    assert len(access.calls) == 5  # The load that had begun, the message, two for the wait, and the replay.


def test_a_slow_hook_is_logged_by_name_once_a_minute(threads, access, parrot, user, project, monkeypatch, caplog):
    monkeypatch.setattr(hooks, "SLOW_SECONDS", 0)
    monkeypatch.setattr(hooks, "_warned_at", {})
    ask(user, project)
    named = [record.args[0] for record in caplog.records if "is slow" in record.msg]
    assert named == [f"{access.__module__}.projects_for", "the query of test_hooks.access"]


def test_reads_beyond_the_burst_wait_their_turn_and_then_are_refused(configure, monkeypatch):
    configure(MAX_READS_PER_SECOND=4)
    monkeypatch.setattr("chat_scopes.policy.limits.time", type("Clock", (), {"monotonic": lambda: 100.0}))
    limiter = Limiter()
    assert [limiter.book_read("busy", patience=0.5) for _ in range(11)] == [0] * 9 + [0.25, 0.5]
    with pytest.raises(Refused, match="at most 4") as refused:
        limiter.book_read("busy", patience=0.5)
    assert refused.value.status == "rate_limited" and refused.value.retry_at
    assert limiter.book_read("bystander", patience=0) == 0


@pytest.mark.parametrize("resource", ["messages", "events", "export"])
def test_a_large_read_counts_as_several(threads, chat, parrot, async_client, configure, monkeypatch, resource):
    async def status():
        response = await async_client.get(f"/chat/api/conversations/{chat.conversation_id}/{resource}/")
        if response.streaming:
            async with aclosing(aiter(response)) as pieces:
                while b"hi #1" not in await anext(pieces):
                    pass
        return response.status_code

    chat.ask("hi")
    async_client.force_login(chat.user)
    configure(MAX_READS_PER_SECOND=1)
    monkeypatch.setattr("chat_scopes.policy.limits.BYTES_PER_READ", 1)
    assert [async_to_sync(status)() for _ in range(2)] == [200, 429]


def test_tabs_that_wait_to_load_do_not_keep_their_user_from_http(threads, chat, parrot, client):
    chat.ask("hi")
    client.force_login(chat.user)
    for _ in range(1000):
        threads.limiter.book_read((pacing.SOCKETS, chat.user.pk), patience=60)
    assert client.get(f"/chat/api/conversations/{chat.conversation_id}/messages/").status_code == 200


def test_reads_over_http_count_too(threads, chat, parrot, client):
    chat.ask("hi")
    client.force_login(chat.user)
    for _ in range(1000):
        threads.limiter.book_read((pacing.REQUESTS, chat.user.pk), patience=60)
    route = f"/chat/api/conversations/{chat.conversation_id}/"
    assert client.get(f"{route}messages/").json()["status"] == "rate_limited"
    assert client.get("/chat/api/project/scopes/?q=a").json()["status"] == "rate_limited"
    assert client.post(f"{route}stop/", content_type="application/json").status_code == 200
