"""A client that does not read, on PostgreSQL with a pool."""

import select
import socket
from contextlib import ExitStack

import pytest

from tests.frontends.test_streams import scope
from tests.support.person import Person
from tests.support.services import PostgreSQL
from tests.support.waiting import PATIENCE


def unread(person, route):
    """Send a request, and wait until its response has begun. Small buffers keep the kernel from taking all of it."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    client.connect(("127.0.0.1", person.server.port))
    client.sendall(f"GET /chat/api/{route} HTTP/1.1\r\nHost: desk\r\nCookie: {person.cookie_header}\r\n\r\n".encode())
    assert select.select([client], [], [], PATIENCE)[0]
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


@pytest.mark.parametrize("resource", ["export/?format=json", "messages/"])
def test_unread_responses_leave_the_pool_to_others(hindered, resource):
    with Person(hindered) as person, ExitStack() as stack:
        conversation = None
        for _ in range(2):
            message = {"content": "x " * 49_000, "conversationId": conversation}
            conversation = person.api("POST", scope(person) + "messages/", message).json["conversationId"]
            person.settled(conversation)
        for _ in range(PostgreSQL.settings["OPTIONS"]["pool"]["max_size"] + 1):
            stack.enter_context(unread(person, f"conversations/{conversation}/{resource}"))
        assert person.api("GET", "session/").status == 200
