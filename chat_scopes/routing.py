"""The socket's route. A server imports this module as it loads, which is when upkeep starts."""

import asyncio
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.urls import re_path

from chat_scopes.conf import conf
from chat_scopes.runtime import runner
from chat_scopes.service import maintenance as upkeep
from chat_scopes.transports.websocket import ChatConsumer

__all__ = ["websocket_urlpatterns", "with_chat"]

# Any prefix may come first, since servers differ in whether they strip the site's own.
websocket_urlpatterns = [re_path(r"^(?:.*/)?ws/chat/(?P<kind>[\w-]+)/$", ChatConsumer.as_asgi())]


def with_chat(application: Any) -> Any:
    """Wrap an ASGI application so that it also serves the chat's sockets."""

    async def route(scope: dict[str, Any], receive: Any, send: Any) -> None:
        upkeep.start()  # A server that forks after loading has lost the thread.
        if scope["type"] == "lifespan":
            await _lifespan(application, scope, receive, send)
            return
        found = websocket_urlpatterns[0].resolve(scope["path"]) if scope["type"] == "websocket" else None
        # A host's own router may have rooms under the same path, as in Channels' tutorial.
        if found and (found.kwargs["kind"] in conf().SCOPES or isinstance(application, ASGIHandler)):
            await found.func({**scope, "url_route": {"args": (), "kwargs": found.kwargs}}, receive, send)
        elif scope["type"] == "websocket" and isinstance(application, ASGIHandler):
            await send({"type": "websocket.close"})
        else:
            await application(scope, receive, send)

    return route


async def _lifespan(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    """uvicorn ends by raising its signal again, which skips Python's exit hooks, so turns are given up here."""
    heard = []

    async def listen() -> Any:
        heard.append(await receive())
        if heard[-1]["type"] == "lifespan.shutdown":
            await asyncio.to_thread(runner.let_go)
        return heard[-1]

    try:
        await application(scope, listen, send)
    except ValueError:  # How Django and Channels say that they take no part.
        if heard:
            raise
        for _event in ("startup", "shutdown"):
            await send({"type": f"{(await listen())['type']}.complete"})


upkeep.start()
