"""Server-sent events: a response that streams what a subscription yields, in any encoding."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from rest_framework.exceptions import APIException

from chat_scopes.models import Conversation
from chat_scopes.policy.users import Fresh
from chat_scopes.runtime import private_apis, process
from chat_scopes.service import following
from chat_scopes.service.access import ScopeRef
from chat_scopes.store.changes import Cursor
from chat_scopes.streaming import events
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import frames
from chat_scopes.transports.session_watch import SessionWatch

KEEP_ALIVE_SECONDS = 15
KEEP_ALIVE = b": keep-alive\n\n"
HEADERS = {
    "Content-Type": "text/event-stream",
    "X-Accel-Buffering": "no",  # nginx would hold the events back.
    "Content-Encoding": "identity",  # GZipMiddleware would make each event a gzip file, and browsers read only one.
}

Encode = Callable[[Subscription], AsyncIterator[bytes]]


class NeedsASGI(APIException):
    status_code = 501
    default_code = "needs_asgi"
    default_detail = _("This route needs an ASGI server, such as daphne or uvicorn. The site runs on WSGI.")


def check(request: HttpRequest, user: Fresh) -> ASGIRequest:
    """Raise unless this request can be answered with a stream. Call it before anything is stored."""
    if not isinstance(request, ASGIRequest):  # Under WSGI, Django would collect the whole stream before it sent any.
        raise NeedsASGI
    process.current().shares.check_sockets(user.user.pk)
    return request


class EventStream(StreamingHttpResponse):
    """Holds no thread and no connection while it waits. `SessionWatch` ends it as it would close a socket."""

    def __init__(self, request: ASGIRequest, conversation: Conversation, cursor: Cursor | None, encode: Encode) -> None:
        super().__init__(self._stream(conversation, cursor, encode, translation.get_language()), headers=HEADERS)
        self.scope: Any = request.scope
        self.user_id: Any = conversation.owner_id
        self.about: ScopeRef | None = ScopeRef(conversation.kind, conversation.scope_key)
        # Several requests may have passed `check` together. Django drops a response unsent if its client has left.
        shares = process.current().shares
        shares.open_socket(self.user_id)
        self._uncount = weakref.finalize(self, shares.close_socket, self.user_id)

    def close(self) -> None:
        self._uncount()
        super().close()

    def shut_out(self, code: int) -> None:
        self._subscription.close()

    async def _stream(
        self, conversation: Conversation, cursor: Cursor | None, encode: Encode, language: str | None
    ) -> AsyncIterator[bytes]:
        await private_apis.release_request_thread()
        self._subscription = following.subscribe(conversation, cursor)
        self._subscription.tick_every(KEEP_ALIVE_SECONDS)
        watch = process.current().for_this_loop(SessionWatch)
        watch.add(self)

        def finish(_task: object = None) -> None:
            self._subscription.close()
            watch.discard(self)
            self._uncount()

        # If the client leaves while Django is sending, Django ends its task and does not close this generator.
        if task := asyncio.current_task():
            task.add_done_callback(finish)
        yield KEEP_ALIVE  # daphne sends the headers only with the first bytes.
        with translation.override(language):
            async for piece in encode(self._subscription):
                yield piece
        finish()


def event(data: bytes) -> bytes:
    """`data` is JSON, which has no line breaks."""
    return b"data: %b\n\n" % data


async def socket_frames(subscription: Subscription) -> AsyncIterator[bytes]:
    async for change in subscription:
        yield KEEP_ALIVE if isinstance(change, events.Tick) else change.encoded(_as_frames)


def _as_frames(change: events.Event) -> bytes:
    return b"".join(event(frame.encode()) for frame in change.encoded(frames.encode))
