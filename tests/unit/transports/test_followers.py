"""Those who follow a running turn: when they are checked, and when they stop counting."""

import asyncio
import gc
import json
from contextlib import asynccontextmanager

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.core.handlers.asgi import ASGIHandler

from chat_scopes import Refused, service
from chat_scopes.policy import revocations
from chat_scopes.service import events, following
from chat_scopes.transports import session_watch
from tests.frontends.test_streams import body
from tests.site.workshop.access import projects_for
from tests.support.waiting import PATIENCE, eventually
from tests.unit.transports.conftest import until

CSRF = "0" * 32


@pytest.fixture
def endless(threads, configure, monkeypatch):
    """An answer that makes no further request and calls no tool, so that its own turn never asks `ACCESS` again."""

    async def agent(context):
        yield "So far"
        await asyncio.Event().wait()

    configure(agent=agent)
    assert max(following.TURN_CHECK_SECONDS * 4 / 3, session_watch.TURN_CHECK_SECONDS) < 5
    for module in (following, session_watch):
        monkeypatch.setattr(module, "TURN_CHECK_SECONDS", 0.03)
        monkeypatch.setattr(module, "CHECK_SECONDS", 3600)


@pytest.fixture
def http(client, user):
    """Starts a request to Django's own ASGI handler."""
    client.force_login(user)
    cookie = f"sessionid={client.session.session_key}; workshop_csrf={CSRF}"
    headers = [(b"host", b"desk"), (b"cookie", cookie.encode()), (b"x-csrftoken", CSRF.encode())]

    @asynccontextmanager
    async def http(route, data=None):
        scope = {"type": "http", "method": "POST" if data else "GET", "path": f"/chat/api/{route}", "headers": headers}
        request = ApplicationCommunicator(ASGIHandler(), scope)
        await request.send_input({"type": "http.request", "body": json.dumps(data).encode() if data else b""})
        yield request
        await request.wait(PATIENCE)

    return http


def run(scene):
    """As a server does. Under `async_to_sync`, all requests would share this thread."""
    asyncio.run(scene())


@pytest.mark.parametrize("protocol", ["events", "ai-sdk", "ag-ui"])
def test_a_stream_ends_soon_after_access_is_lost(endless, http, user, project, protocol):
    if protocol == "events":
        target = [f"conversations/{service.send(user, 'Hi', scope=project).conversation_id}/events/"]
    else:
        target = [f"project/scopes/{project.pk}/{protocol}/", body(protocol, "Hi")]

    @run
    async def scene():
        async with http(*target) as request:
            while b"So far" not in (await request.receive_output(PATIENCE)).get("body", b""):
                pass
            await project.members.aclear()
            rest = b""
            while (sent := await request.receive_output(PATIENCE)).get("more_body"):
                rest += sent["body"]
        assert protocol == "events" or b"lost access" in rest


@pytest.mark.parametrize(("fault", "code"), [("lost", 4404), ("password", 4401), ("broken", 1011)])
def test_a_socket_closes_soon_unless_its_check_passes(endless, socket_of, configure, user, project, fault, code):
    broken = []
    configure(access=lambda user: 1 / 0 if broken else projects_for(user))

    @async_to_sync
    async def scene():
        async with socket_of(user) as socket:
            await socket.send_json_to({"type": "message", "scopeId": project.pk, "content": "hi"})
            await until(socket, "connected")
            if fault == "lost":
                await project.members.aclear()
            elif fault == "password":
                await type(user).objects.aupdate(password="changed")
            else:
                broken.append(True)
            while (sent := await socket.receive_output(PATIENCE))["type"] != "websocket.close":
                pass
            assert sent["code"] == code

    scene()


def test_sockets_are_checked_together_and_idle_ones_are_left_alone(
    endless, socket_of, user, stranger, project, monkeypatch
):
    project.members.add(stranger)
    conversation = str(service.send(user, "hi", scope=project).conversation_id)
    checks, check = [], revocations.check
    monkeypatch.setattr(revocations, "check", lambda viewers: checks.append(list(viewers)) or check(viewers))

    @async_to_sync
    async def scene():
        async with socket_of(stranger) as idle, socket_of(user) as one, socket_of(user) as two:
            await idle.send_json_to({"type": "force_unlock", "scopeId": project.pk})
            await until(idle, "unlocked")
            for socket in (one, two):
                await socket.send_json_to(
                    {"type": "load_conversation", "scopeId": project.pk, "conversationId": conversation}
                )
            await asyncio.to_thread(eventually, lambda: checks and len(checks[-1]) == 2)

    scene()
    assert {viewer.user_id for viewers in checks for viewer in viewers} == {user.pk}


@pytest.mark.parametrize("to_reply", [False, True])
def test_a_bot_is_refused_soon_after_access_is_lost(endless, user, project, to_reply):
    sent = service.send(user, "hi", scope=project)
    eventually(lambda: service.replay(user, sent.conversation_id).results[-1].text)

    async def follow():
        async with asyncio.timeout(PATIENCE):
            async for _event in service.follow(
                user, sent.conversation_id, reply_to=sent.message.id if to_reply else None
            ):
                await project.members.aclear()

    with pytest.raises(Refused):
        async_to_sync(follow)()


def test_a_slow_bot_is_checked_before_it_gets_what_came_meanwhile(endless, parrot, user, project):
    conversation = service.send(user, "hi", scope=project).conversation_id
    service.wait(user, conversation)

    async def follow():
        followed = service.follow(user, conversation)
        assert isinstance(await anext(followed), events.Replay)
        await service.arename(user, conversation, "Later")
        await project.members.aclear()
        await asyncio.sleep(following.TURN_CHECK_SECONDS)
        await anext(followed)

    with pytest.raises(Refused):
        async_to_sync(follow)()


def test_a_client_that_hangs_up_while_the_view_runs_frees_its_place_at_once(
    threads, http, access, parrot, configure, user, project
):
    conversation = service.send(user, "hi", scope=project).conversation_id
    service.wait(user, conversation)
    configure(MAX_SOCKETS=1)
    access.calls.clear()
    access.blocked.append(user)

    async def scene():
        async with http(f"conversations/{conversation}/events/") as request:
            await asyncio.to_thread(eventually, lambda: access.calls)
            await request.send_input({"type": "http.disconnect"})
            await request.receive_nothing()
            access.opened.set()
        threads.limiter.open_socket(user.pk)

    gc.disable()
    try:
        run(scene)
    finally:
        gc.enable()


def test_a_users_requests_read_two_at_a_time(threads, http, access, user, project):
    access.blocked.append(user)

    async def read():
        async with http("project/scopes/") as request:
            return (await request.receive_output(PATIENCE))["status"]

    @run
    async def scene():
        reads = asyncio.gather(*(read() for _ in range(6)))
        places = threads.limiter.reading_places(user.pk)
        await asyncio.to_thread(eventually, lambda: (len(access.calls), len(places._cond._waiters)) == (2, 4))
        access.opened.set()
        assert await reads == [200] * 6
