import asyncio
from io import BytesIO

import pytest
from asgiref.sync import async_to_sync
from django.core.handlers.asgi import ASGIRequest

from chat_scopes import Refused, ToolCall, ToolResult, service
from chat_scopes.models import Conversation
from chat_scopes.policy.users import CheckedUser
from chat_scopes.transports import sse
from tests.frontends.test_streams import body
from tests.site.workshop.models import Project
from tests.support.waiting import eventually


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_under_wsgi_a_stream_is_sent_as_it_comes_and_ends_with_its_login(
    protocol, threads, client, configure, user, project
):
    async def agent(context):
        yield "Half"
        await asyncio.Event().wait()

    def begin():
        url = f"/chat/api/project/scopes/{project.pk}/{protocol}/"
        response = client.post(url, body(protocol, "Hi"), "application/json")
        assert any(b"Half" in piece for piece in response)
        return response

    configure(agent=agent, MAX_SOCKETS=1)
    client.force_login(user)
    begin().close()  # As a server does when the client has gone.
    eventually(lambda: not threads.bus.listeners)
    response = begin()
    client.logout()
    assert b"signed out" in b"".join(response)


def test_a_quiet_stream_sends_keep_alives_and_one_that_is_dropped_leaves_nothing_behind(
    threads, async_client, configure, user, project, monkeypatch
):
    async def agent(context):
        yield "Hm"
        await asyncio.Event().wait()

    async def read():
        url = f"/chat/api/project/scopes/{project.pk}/ai-sdk/"
        response = await async_client.post(url, body("ai-sdk", "Hi"), "application/json")
        pieces = aiter(response)
        while b"text-delta" not in await anext(pieces):
            pass
        assert [await anext(pieces) for _ in range(3)] == [sse.KEEP_ALIVE] * 3
        assert threads.bus.listeners
        return pieces  # Still open, as Django leaves it when the client goes away during a send.

    async def main():
        pieces = await asyncio.create_task(read())
        await asyncio.sleep(0)
        assert not threads.bus.listeners
        await pieces.aclose()

    configure(agent=agent)
    monkeypatch.setattr(sse, "KEEP_ALIVE_SECONDS", 0.01)
    async_client.force_login(user)
    async_to_sync(main)()


def test_a_stream_counts_toward_the_limit_before_it_is_read_and_until_it_is_dropped(
    threads, configure, parrot, user, project
):
    configure(MAX_SOCKETS=2)
    sent = service.send(user, "hi", scope=project)
    service.wait(user, sent.conversation_id)
    request = ASGIRequest({"type": "http", "method": "GET", "path": "/"}, BytesIO())

    def stream():
        with sse.Follower(request, CheckedUser(user)) as follower:
            return follower.stream(Conversation.objects.get(), None, sse.socket_frames)

    held = [stream(), stream()]
    with pytest.raises(Refused, match="at most 2 chats"):
        stream()
    held.pop()
    held.append(stream())
    with pytest.raises(Refused):
        stream()


def test_a_send_holds_its_place_from_before_it_is_stored_and_frees_it_if_refused(
    threads, async_client, configure, user, project
):
    def projects_for(user):
        with pytest.raises(Refused, match="at most 1 chats"):
            threads.limiter.open_socket(user.pk)
        checked.append(user)
        return Project.objects.none()

    checked = []
    configure(MAX_SOCKETS=1, access=projects_for)
    async_client.force_login(user)
    url = f"/chat/api/project/scopes/{project.pk}/ai-sdk/"
    post = async_to_sync(async_client.post)
    assert [post(url, body("ai-sdk", "Hi"), "application/json").status_code for _ in range(2)] == [404, 404]
    assert checked == [user, user]


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_a_client_can_confirm_that_tools_may_run_again(protocol, threads, async_client, configure, user, project):
    runs = []

    async def agent(context):
        yield ToolCall(id="1", name="mail")
        runs.append(True)
        yield ToolResult(id="1")
        raise RuntimeError

    @async_to_sync
    async def post(**more):
        url = f"/chat/api/project/scopes/{project.pk}/{protocol}/"
        response = await async_client.post(url, body(protocol, "Hi") | more, "application/json")
        if response.streaming:
            assert [piece async for piece in response]
        return response.status_code, len(runs)

    configure(agent=agent)
    async_client.force_login(user)
    again = {"trigger": "regenerate-message"} if protocol == "ai-sdk" else {"runId": "again"}
    confirmed = {"repeat": True} if protocol == "ai-sdk" else {"forwardedProps": {"repeat": True}}
    assert [post(), post(**again), post(**again, **confirmed)] == [(200, 1), (409, 1), (200, 2)]
