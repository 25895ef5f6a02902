import threading
from contextlib import asynccontextmanager

import pytest
from asgiref.sync import sync_to_async
from channels.testing import WebsocketCommunicator
from django.test import Client

from chat_scopes.routing import with_chat
from tests.site.workshop.models import Project
from tests.support.waiting import PATIENCE


@pytest.fixture
def socket_of(threads):
    def cookie(user):
        client = Client()
        client.force_login(user)
        return f"sessionid={client.session.session_key}".encode()

    @asynccontextmanager
    async def socket_of(user):
        headers = [(b"host", b"desk"), (b"origin", b"https://desk"), (b"cookie", await sync_to_async(cookie)(user))]
        socket = WebsocketCommunicator(with_chat(None), "/ws/chat/project/", headers)
        assert (await socket.connect(PATIENCE))[0]
        yield socket
        await socket.disconnect(timeout=PATIENCE)

    return socket_of


@pytest.fixture
def access(configure):
    """An `ACCESS` that notes who calls it, and keeps the users in `blocked` waiting until `opened` is set."""

    def projects_for(user):
        projects_for.calls.append(user)
        if user in projects_for.blocked:
            projects_for.opened.wait(PATIENCE)
        return Project.objects.all()

    projects_for.calls, projects_for.blocked, projects_for.opened = [], [], threading.Event()
    configure(access=projects_for)
    yield projects_for
    projects_for.opened.set()


async def until(socket, type):
    while (frame := await socket.receive_json_from(PATIENCE))["type"] != type:
        pass
    return frame
