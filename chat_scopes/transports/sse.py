"""Server-sent events: a response that streams what a subscription yields, in any encoding."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any, Self

from django.core.handlers.asgi import ASGIRequest
from django.core.signals import request_finished
from django.dispatch import receiver
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import get_script_prefix, set_script_prefix
from django.utils import translation

from chat_scopes.models import Conversation
from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import pacing, private_apis, process
from chat_scopes.service import following
from chat_scopes.service.access import ScopeRef
from chat_scopes.store import database
from chat_scopes.store.updates import Cursor
from chat_scopes.streaming import events
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import auth, frames
from chat_scopes.transports.session_watch import SessionWatch

KEEP_ALIVE_SECONDS = 15
KEEP_ALIVE = b": keep-alive\n\n"
HEADERS = {
    "Content-Type": "text/event-stream",
    "X-Accel-Buffering": "no",  # nginx would hold the events back.
    "Content-Encoding": "identity",  # GZipMiddleware would make each event a gzip file, and browsers read only one.
}

Encode = Callable[[Subscription], AsyncIterator[bytes]]

# Holds `uncount` for the request that a thread serves. Under ASGI, each request has a thread of its own.
_request = threading.local()


class EventStream(StreamingHttpResponse):
    """Holds no database connection while it waits, and under ASGI no thread."""

    def __init__(self, pieces: AsyncIterator[bytes] | Iterator[bytes], on_close: Callable[[], object]) -> None:
        super().__init__(pieces, headers=HEADERS)
        self._on_close = on_close

    def close(self) -> None:
        self._on_close()
        super().close()


class Follower:
    """A request that may be answered with a stream. To `MAX_SOCKETS` and `SessionWatch` it is a socket.

    Making one may be refused, so do that before anything is stored. It counts until its `with` block ends or, if the
    block has called `stream`, until that ends.
    """

    about: ScopeRef | None = None
    subscription: Subscription | None = None

    def __init__(self, request: HttpRequest, user: CheckedUser) -> None:
        self.login: auth.Credentials = request
        self.user_id: Any = user.user.pk
        limiter = process.current().limiter
        limiter.open_socket(self.user_id)
        # Frees the user's socket slot, once. If the server kills the request, garbage collection calls it.
        self._uncount = _request.uncount = weakref.finalize(self, limiter.close_socket, self.user_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.about is None:
            self._uncount()

    def stream(self, conversation: Conversation, cursor: Cursor | None, encode: Encode) -> EventStream:
        self.about = ScopeRef.of(conversation)
        pieces = self._pieces(conversation, cursor, encode, translation.get_language(), get_script_prefix())
        return EventStream(pieces if isinstance(self.login, ASGIRequest) else _synchronously(pieces), self._uncount)

    def shut_out(self, code: int) -> None:
        if self.subscription:
            self.subscription.close()

    async def _pieces(
        self, conversation: Conversation, cursor: Cursor | None, encode: Encode, language: str | None, prefix: str
    ) -> AsyncGenerator[bytes, None]:
        set_script_prefix(prefix)  # Files' addresses begin with it, and under WSGI this is another thread.
        await private_apis.release_request_thread()
        subscription = self.subscription = following.subscribe(self.user_id, conversation, cursor)
        subscription.tick_every(KEEP_ALIVE_SECONDS)
        watch = process.current().for_this_loop(SessionWatch)
        watch.add(self)

        def finish(_task: object = None) -> None:
            subscription.close()
            watch.discard(self)
            self._uncount()

        # If the client leaves while Django is sending, Django ends its task and does not close this generator.
        if task := asyncio.current_task():
            task.add_done_callback(finish)
        yield KEEP_ALIVE  # daphne sends the headers only with the first bytes.
        with translation.override(language):
            async for piece in encode(subscription):
                pacing.REQUESTS.note_size(self.user_id, len(piece))
                yield piece
        finish()


def _synchronously(pieces: AsyncGenerator[bytes, None]) -> Iterator[bytes]:
    """Under WSGI, Django would collect an async stream whole before it sent any of it."""
    database.release_connections()
    yield from process.current().readers_loop.iterate(pieces)


@receiver(request_finished)
def _uncount_dropped_stream(**kwargs: Any) -> None:
    """If the client leaves while the view runs, Django neither sends nor closes the response. It only signals this."""
    if uncount := vars(_request).pop("uncount", None):
        uncount()


def event(data: bytes) -> bytes:
    """`data` is JSON, which has no line breaks."""
    return b"data: %b\n\n" % data


async def socket_frames(subscription: Subscription) -> AsyncIterator[bytes]:
    async for change in subscription:
        yield KEEP_ALIVE if isinstance(change, events.Tick) else change.encoded(_as_frames)


def _as_frames(change: events.Event) -> bytes:
    return b"".join(event(frame.encode()) for frame in change.encoded(frames.encode))
