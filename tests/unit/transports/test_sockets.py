import pytest
from asgiref.sync import async_to_sync
from django.db import OperationalError

from chat_scopes.routing import with_chat
from chat_scopes.transports import auth


def handshake(path="/ws/chat/project/", **headers):
    pairs = [(name.encode(), value.encode()) for name, value in {"host": "desk.example", **headers}.items()]
    return {"type": "websocket", "path": path, "headers": pairs}


@pytest.mark.parametrize(
    ("origin", "secure", "trusted"),
    [
        ("http://desk.example", False, True),
        ("https://desk.example", False, True),
        ("http://desk.example", True, False),
        ("http://desk.example:81", False, False),
        ("https://a.trusted.example", True, True),
        ("https://untrusted.example", True, False),
        ("null", False, False),
        ("http://[", False, False),
    ],
)
def test_an_origin_is_the_sites_own_or_a_trusted_one(origin, secure, trusted, settings):
    settings.SESSION_COOKIE_SECURE = secure
    assert auth.trusts_origin(auth.socket_request(handshake(origin=origin))) is trusted


def test_a_hook_that_raises_for_one_idle_socket_closes_only_that_one(user, configure):
    configure(AUTHENTICATE=lambda request: {"good": user}[request.headers["Token"]])
    sockets = [(handshake(token=token), user.pk) for token in ("expired", "good")]
    assert auth.still_signed_in(sockets) == [False, True]


def test_idle_logins_are_checked_in_two_queries(user, stranger, client, django_assert_num_queries):
    sockets = []
    for person in (user, stranger):
        client.cookies.clear()
        client.force_login(person)
        sockets.append((handshake(cookie=f"sessionid={client.session.session_key}"), person.pk))
    client.logout()
    with django_assert_num_queries(2):
        assert auth.still_signed_in(sockets * 50) == [True, False] * 50


def test_a_hosts_own_rooms_are_passed_on():
    reached = []

    async def router(scope, receive, send):
        reached.append(scope["path"])

    async_to_sync(with_chat(router))(handshake("/ws/chat/lobby/"), None, None)
    assert reached == ["/ws/chat/lobby/"]


def test_a_database_fault_is_a_refusal_in_the_api(user, client, configure):
    def access(user):
        raise OperationalError("PRIVATE")

    configure(access=access)
    client.force_login(user)
    response = client.get("/chat/api/project/scopes/")
    assert (response.status_code, response.json()["status"], response["Cache-Control"]) == (
        503,
        "unavailable",
        "no-store",
    )
