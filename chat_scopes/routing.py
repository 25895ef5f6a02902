"""The socket's route. Calling `with_chat` or importing `websocket_urlpatterns` also starts upkeep."""

import asyncio
import os
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.urls import URLPattern, re_path

from chat_scopes.conf import conf
from chat_scopes.runtime import process
from chat_scopes.transports import hang_ups
from chat_scopes.transports.websocket import ChatConsumer
from chat_scopes.upkeep import rounds
from chat_scopes.values import refusal_log

__all__ = ["websocket_urlpatterns", "with_chat"]

# Any prefix may come first, since servers differ in whether they strip the site's own.
_route = re_path(r"^(?:.*/)?ws/chat/(?P<kind>[\w-]+)/$", ChatConsumer.as_asgi())
_patterns = [_route]

websocket_urlpatterns: list[URLPattern]  # Given by `__getattr__`.


def __getattr__(name: str) -> list[URLPattern]:
    """A host with its own router calls nothing of ours, and daphne has no start-up event. This is our only cue."""
    if name != "websocket_urlpatterns":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    rounds.start()
    return _patterns


def with_chat(application: Any) -> Any:
    """Wrap an ASGI application so that it also serves the chat's sockets."""
    has_served = False

    def before_fork() -> None:
        """A process that forks before it serves is a master, as under gunicorn's `--preload`.

        Leave upkeep to its workers. Else it would run turns, and fork while an import or a connection is in use.
        """
        if not has_served:
            process.current().pause_upkeep()

    rounds.start()
    os.register_at_fork(before=before_fork)

    async def route(scope: dict[str, Any], receive: Any, send: Any) -> None:
        nonlocal has_served
        has_served = True
        rounds.start()  # A worker that was forked has no thread yet.
        if scope["type"] == "lifespan":
            await _lifespan(application, scope, receive, send)
            return
        found = _route.resolve(scope["path"]) if scope["type"] == "websocket" else None
        # A host's own router may have rooms under the same path, as in Channels' tutorial.
        if found and (found.kwargs["kind"] in conf().SCOPES or isinstance(application, ASGIHandler)):
            await found.func({**scope, "url_route": {"args": (), "kwargs": found.kwargs}}, receive, send)
        elif scope["type"] == "websocket" and isinstance(application, ASGIHandler):
            refusal_log.log("handshake", "its path does not end in ws/chat/<kind>/")
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and scope["path"].endswith("/files/"):
            await hang_ups.watching(application, scope, receive, send)
        else:
            await application(scope, receive, send)

    return route


async def _lifespan(application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Shut down at the lifespan event. uvicorn ends by raising its signal again, which skips Python's exit hooks."""
    heard = []

    async def listen() -> Any:
        heard.append(await receive())
        if heard[-1]["type"] == "lifespan.shutdown":
            await asyncio.to_thread(process.shut_down)
        return heard[-1]

    try:
        await application(scope, listen, send)
    except ValueError:  # Django and Channels raise this because they do not support lifespan events.
        if heard:
            raise
        for _event in ("startup", "shutdown"):
            await send({"type": f"{(await listen())['type']}.complete"})
