"""Whatever is refused leaves one line, with its cause and none of the user's text."""

import json

import pytest
from asgiref.sync import async_to_sync
from channels.testing import WebsocketCommunicator
from django.core.asgi import get_asgi_application
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.test import Client

from chat_scopes import service
from chat_scopes.models import Turn
from chat_scopes.routing import with_chat
from tests.support.waiting import eventually
from tests.unit.conftest import ask, refusal


@pytest.fixture
def only_line(caplog):
    """Take the one warning or error that was logged since the last call."""

    def take():
        (record,) = [record for record in caplog.records if record.name.startswith("chat_scopes")]
        assert "CONFIDENTIAL" not in record.getMessage() and "\n" not in record.getMessage() and not record.exc_info
        caplog.clear()
        return record

    return take


@pytest.fixture
def knock(threads, user, client):
    """Open a socket as the user's browser would, send a frame if one is given, and wait for the reply."""
    client.force_login(user)
    usual = {
        "host": "desk.example",
        "origin": "https://desk.example",
        "cookie": f"sessionid={client.session.session_key}",
    }

    @async_to_sync
    async def knock(path="/ws/chat/project/", frame=None, **changes):
        headers = [(name.encode(), value.encode()) for name, value in (usual | changes).items() if value]
        socket = WebsocketCommunicator(with_chat(get_asgi_application()), path, headers)
        accepted, _ = await socket.connect(30)
        if frame:
            await socket.send_to(json.dumps(frame))
        if accepted:
            await socket.receive_output(30)
        await socket.disconnect(timeout=30)

    return knock


def test_each_refused_handshake_says_why(knock, only_line, settings):
    settings.ALLOWED_HOSTS = ["desk.example"]
    for changes, what, cause in [
        ({"origin": 'https://other.example\nforged="line"'}, "handshake", "CSRF_TRUSTED_ORIGINS"),
        ({"origin": None}, "handshake", "no Origin header"),
        ({"host": "10.0.0.7"}, "handshake", "ALLOWED_HOSTS"),
        ({"path": "/ws/chat/tickets/"}, "handshake", "no such kind"),
        ({"path": "/ws/CONFIDENTIAL/"}, "handshake", "path"),
        ({"cookie": None}, "login", "no session cookie"),
        ({"cookie": "sessionid=CONFIDENTIAL"}, "login", "session has ended"),
    ]:
        knock(**changes)
        line = only_line()
        assert line.refused == what and cause in line.cause, changes


def test_a_refused_frame_is_logged_once_wherever_it_is_refused(knock, only_line, user, project, configure):
    configure(MAX_MESSAGE_CHARACTERS=20)
    message = {"type": "message", "scopeId": project.pk, "content": "CONFIDENTIAL"}
    for changes, what, cause in [
        ({"scopeId": project.pk + 1}, "turn", "ACCESS"),
        ({"content": "CONFIDENTIAL" * 2}, "request", "MAX_MESSAGE_CHARACTERS"),
        ({"type": "CONFIDENTIAL"}, "request", "not valid"),
    ]:
        knock(frame=message | changes)
        line = only_line()
        assert (line.refused, line.user_id, line.kind) == (what, str(user.pk), "project") and cause in line.cause


def test_a_refused_request_names_its_route_and_a_refused_login_its_cause(user, client, only_line, configure):
    route = "/chat/api/CONFIDENTIAL/scopes/"
    assert client.get(route).status_code == 403
    assert only_line().getMessage() == 'login refused cause="no session cookie was sent"'
    client.force_login(user)
    assert client.get(route).status_code == 404
    line = only_line()
    assert (line.cause, line.user_id) == ("SCOPES has no such kind", str(user.pk)) and "kind>/scopes/" in line.route
    assert client.put(route).status_code == 405
    assert only_line().cause == "method not allowed"

    configure(AUTHENTICATE=lambda request: request.user)
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(user)
    assert strict.post(route).status_code == 403
    assert "CSRF cookie not set" in only_line().reason

    def expired(request):
        raise PermissionDenied("CONFIDENTIAL token")

    configure(AUTHENTICATE=expired)
    assert client.get(route).status_code == 403
    assert only_line().cause == "AUTHENTICATE raised PermissionDenied"


def test_a_turn_that_no_transport_asked_for_is_logged_too(threads, user, project, parrot, only_line, configure):
    configure(MAX_MESSAGES_PER_MINUTE=2)
    ask(user, project)
    with transaction.atomic():  # The runner admits it again, after the commit.
        receipt = service.send(user, "CONFIDENTIAL", scope=project)
        project.members.clear()
    eventually(lambda: Turn.objects.filter(status="failed").exists())
    line = only_line()
    assert (line.refused, line.workflow_id) == ("turn", str(receipt.workflow_id)) and "ACCESS" in line.cause

    project.members.add(user)
    assert refusal(service.send, user, "CONFIDENTIAL", conversation_id=receipt.conversation_id) == "rate_limited"
    line = only_line()
    assert (line.cause, line.conversation_id) == ("MAX_MESSAGES_PER_MINUTE was reached", str(receipt.conversation_id))

    configure(MAX_TOKENS_PER_DAY=0)
    assert refusal(service.retry, user, receipt.conversation_id) == "quota_exceeded"
    line = only_line()
    assert (line.cause, line.trigger) == ("MAX_TOKENS_PER_DAY was reached", "retry")


def test_a_turn_that_is_refused_over_another_protocol_is_logged_once(
    threads, user, project, async_client, only_line, configure
):
    configure(MAX_TOKENS_PER_DAY=0)
    async_client.force_login(user)
    prompt = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "CONFIDENTIAL"}]}
    body = {"id": "CONFIDENTIAL chat", "messages": [prompt], "trigger": "submit-message"}
    route = f"/chat/api/project/scopes/{project.pk}/ai-sdk/"
    assert async_to_sync(async_client.post)(route, body, "application/json").status_code == 429
    line = only_line()
    assert (line.refused, line.cause) == ("turn", "MAX_TOKENS_PER_DAY was reached")
