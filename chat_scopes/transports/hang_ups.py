"""Tells a sync view that its client has gone. Django cancels the request's task then, which no thread notices."""

from threading import Event
from typing import Any

from django.http import HttpRequest

KEY = "chat_scopes.client_has_gone"


async def watching(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Serve an HTTP request, and note when the application hears of a disconnect. Django listens for one throughout."""
    gone = scope[KEY] = Event()

    async def listen() -> Any:
        message = await receive()
        if message["type"] == "http.disconnect":
            gone.set()
        return message

    await application(scope, listen, send)


def has_gone(request: HttpRequest) -> bool:
    """Always false for a request that did not pass through `watching`, as under WSGI."""
    gone = getattr(request, "scope", {}).get(KEY)
    return gone is not None and bool(gone.is_set())
