"""The socket. It reads a frame and calls the service. A subscription's events go out in `ChatConsumer._forward`."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.core.handlers.asgi import get_script_prefix
from django.urls import set_script_prefix
from django.utils import translation
from django.utils.translation import gettext as _
from pydantic import ValidationError

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy import limits
from chat_scopes.policy.scopes import is_objectless
from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import pacing, process
from chat_scopes.service import access, following, picker, prompts, sending, stopping
from chat_scopes.service.access import ScopeRef
from chat_scopes.store.database import OUTAGE
from chat_scopes.store.updates import Cursor
from chat_scopes.streaming.events import Event, Replay
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import auth, frames, language
from chat_scopes.transports.backlog import Backlog
from chat_scopes.transports.session_watch import NOT_FOUND, SIGNED_OUT, SessionWatch
from chat_scopes.values import refusal_log, tracebacks
from chat_scopes.values.errors import Refused, invalid, unavailable
from chat_scopes.values.shapes import ScopedChatMessage
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")

T = TypeVar("T")

# JSON may take twelve characters for one: two escaped halves of a surrogate pair.
JSON_OVERHEAD = 12
# Close codes, after which a client may reconnect.
BACKLOG_FULL = 4413
TOO_MANY_SOCKETS = 4429


class SignedOut(Exception):
    pass


class ChatConsumer(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    user_id: Any = None
    backlog: Backlog | None = None  # Set once the socket is let in, and counts toward its user's limit.
    about: ScopeRef | None = None  # Set by the first frame that is granted, and then fixed.
    conversation_id: UUID | None = None  # What a frame that names none is about.
    subscription: Subscription | None = None
    task: asyncio.Task[None] | None = None  # Forwards the subscription's events, or closes the socket.
    loading: asyncio.Task[None] | None = None
    closing = False

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Replaces Channels' own loop, which joins the channel layer and waits for a shared thread at every frame."""
        self.scope, self.base_send = scope, send
        self.login: auth.Credentials = scope
        self.kind = scope["url_route"]["kwargs"]["kind"]
        self.runtime = process.current()
        set_script_prefix(get_script_prefix(scope))  # As Django does for a request. Files' addresses begin with it.
        try:
            while (event := await receive())["type"] != "websocket.disconnect":
                if event["type"] == "websocket.connect":
                    await self.connect()
                elif self.backlog and not self.closing and not self.backlog.add(event.get("text") or ""):
                    refusal_log.log("socket", "it sends frames faster than they are handled", user_id=self.user_id)
                    await self.close(BACKLOG_FULL)
                del event  # An idle socket would keep its last frame, however large.
            self._wind_down()
            if self.backlog:
                await self.backlog.finish()  # Its messages and stops still count.
        finally:
            self._wind_down()
            self.runtime.for_this_loop(SessionWatch).discard(self)
            if self.backlog:
                self.runtime.limiter.close_socket(self.user_id)
            # These refer back to the consumer, which would then stay in memory until a full garbage collection.
            self.backlog = self.task = self.loading = None

    async def connect(self) -> None:
        request = auth.socket_request(self.scope)
        self.language = language.of_socket(request)
        from_browser = "Origin" in request.headers
        if fault := auth.handshake_fault(request):
            refusal_log.log("handshake", fault, origin=request.headers.get("Origin"), host=request.headers.get("Host"))
            return await self.close()
        try:
            self.user_id = await self.runtime.pools.in_login(lambda: getattr(auth.socket_user(self.scope), "pk", None))
        except OUTAGE:
            refusal_log.log("handshake", "the database could not be reached")
            return await self.close()
        if self.user_id is None and not from_browser:
            return await self.close()
        await self.accept()  # A browser sees a close code only after the handshake.
        if self.user_id is None:
            return await self.close(SIGNED_OUT)
        if self.kind not in conf().SCOPES:
            refusal_log.log("handshake", "SCOPES has no such kind", user_id=self.user_id, kind=self.kind)
            return await self.close(NOT_FOUND)
        try:
            self.runtime.limiter.open_socket(self.user_id)
        except Refused as refusal:
            refusal_log.log_once("handshake", refusal, user_id=self.user_id)
            return await self.close(TOO_MANY_SOCKETS)
        self.backlog = Backlog(self._handle, self.runtime.limiter, self.user_id)
        return self.runtime.for_this_loop(SessionWatch).add(self)

    async def close(self, code: Any = None, reason: str | None = None) -> None:
        if not self.closing:
            self._wind_down()
            with suppress(OSError):
                await super().close(code, reason)

    def shut_out(self, code: int) -> None:
        self._detach()
        self.task = asyncio.create_task(self.close(code))

    def _wind_down(self) -> None:
        """Nothing more will be sent, so stop all work that only serves to send."""
        self.closing = True
        self._detach()
        if self.loading:
            self.loading.cancel()

    async def _handle(self, text: str) -> None:
        with translation.override(self.language):  # The task that forwards events inherits it.
            await self.receive(text)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        content: Any = None
        try:
            content = _decode(text_data)
            await self.receive_json(content)
        except SignedOut:
            await self.close(SIGNED_OUT)
        except Refused as refusal:
            refusal_log.log_once("request", refusal, user_id=self.user_id, kind=self.kind)
            await self._refuse(refusal, content)
        except OUTAGE as error:
            logger.warning("a frame could not reach the database: %r", error)
            await self._refuse(unavailable(), content)
        except Exception as error:
            logger.error("a frame could not be handled\n%s", tracebacks.for_log(error))
            await self._refuse(unavailable(), content)

    async def receive_json(self, content: Any, **kwargs: Any) -> None:
        try:
            frame = ScopedChatMessage.model_validate(
                {**content, "scopeId": None} if self.about else content, by_name=False
            )
        except ValidationError as error:
            raise invalid(error) from None
        if frame.type == "ping":
            return await self._send(frames.Notice(type="pong", status="ok", message="pong").encode())
        if self.about is None and frame.scope_id is None and not is_objectless(self.kind):
            await self._as_user(lambda user: None)  # A lost login comes before any other refusal.
            raise Refused("scope_required", _("The first frame needs a scopeId."))
        about = self.about or ScopeRef.named(self.kind, frame.scope_id)
        handle = {"message": self._post, "load_conversation": self._load, "force_unlock": self._stop}[frame.type]
        return await handle(frame, about, frame.conversation_id or self.conversation_id)

    async def _post(self, frame: ScopedChatMessage, about: ScopeRef, conversation_id: UUID | None) -> None:
        content = frame.content or ""
        posted = await self._as_user(
            lambda user: sending.post(
                user,
                content,
                about,
                conversation_id,
                frame.client_id,
                frame.time_zone,
                files=frame.files or (),
                context=frame.context,
                to_agent=frame.to_agent,
                model=frame.model,
            )
        )
        if self.closing:
            self.about, self.conversation_id = about, posted.conversation.uuid
            return
        subscription = self._following(posted.conversation.uuid) or self._attach(posted.conversation, posted.cursor)
        echo = posted.receipt.message.id if posted.receipt.repeated else None
        await subscription.catch_up(posted.conversation.version, echo)
        if info := posted.created_with_title:
            await self._send(frames.InfoFrame(type="info", conversation_id=info.conversation_id, data=info).encode())

    async def _load(self, frame: ScopedChatMessage, about: ScopeRef, conversation_id: UUID | None) -> None:
        if conversation_id is None:
            raise Refused("invalid_message", _("Say which conversationId to load."))
        if not self.closing:
            loading = self.loading = asyncio.create_task(self._replay(about, conversation_id), name="chat-scopes load")
            await asyncio.wait([loading])
            self.loading = None
            if not loading.cancelled():
                return loading.result()
        # Nobody would get the replay, but a message that follows in the backlog is for this conversation.
        self.about, self.conversation_id = about, conversation_id
        return None

    async def _replay(self, about: ScopeRef, conversation_id: UUID) -> None:
        async with pacing.loading(self.user_id):
            conversation = await self._as_user(lambda user: access.readable(user, conversation_id, about))
            await self._attach(conversation, None).catch_up(conversation.version)

    async def _stop(self, frame: ScopedChatMessage, about: ScopeRef, conversation_id: UUID | None) -> None:
        stopped = False
        if conversation_id is None:
            await self._as_user(lambda user: picker.scope(user, about.kind, about.key))
        else:
            conversation = await self._as_user(lambda user: access.joined(user, conversation_id, about, role="writer"))
            stopped = await stopping.astop(
                conversation, frame.reason or "", self.runtime.pools.service_of(self.user_id)
            )
            if subscription := self._following(conversation_id):
                await subscription.catch_up()
        self.about = about
        status, sentence = ("stopped", _("The answer was stopped.")) if stopped else ("idle", _("Nothing was running."))
        notice = frames.Notice(type="unlocked", conversation_id=conversation_id, status=status, message=sentence)
        await self._send(notice.encode())

    async def _as_user(self, call: Callable[[CheckedUser], T]) -> T:
        """Check the login again, and call the service on a thread."""

        def authenticated() -> T:
            user = auth.socket_user(self.scope)
            if user is None:
                raise SignedOut
            if user.pk != self.user_id:
                refusal_log.log("login", "the socket's login is now another user's", user_id=self.user_id)
                raise SignedOut
            with translation.override(self.language):
                return call(CheckedUser(user))

        return await self.runtime.pools.in_service(self.user_id, authenticated)

    def _following(self, conversation_id: UUID) -> Subscription | None:
        current = self.subscription
        return current if current and not current.closed and current.conversation_id == conversation_id else None

    def _attach(self, conversation: Conversation, cursor: Cursor | None) -> Subscription:
        # Subscribe before the old subscription is closed, so that a feed that both use is kept.
        subscription = following.subscribe(self.user_id, conversation, cursor)
        self._detach()
        self.about, self.conversation_id = ScopeRef.of(conversation), conversation.uuid
        self.subscription = subscription
        self.task = asyncio.create_task(self._forward(subscription), name="chat-scopes socket")
        return subscription

    def _detach(self) -> None:
        if self.subscription and self.task and not self.subscription.closed:
            self.subscription.close()
            self.task.cancel()

    async def _forward(self, subscription: Subscription) -> None:
        try:
            async for event in subscription:
                await self._send_event(event)
                del event  # An idle socket would keep it, and it may be a whole page.
        except Exception as error:  # The client will reconnect and load the conversation again.
            cause = tracebacks.for_log(error)
            logger.error("an event could not be sent: conversation_id=%s\n%s", subscription.conversation_id, cause)
            subscription.close()
            await self.close()

    async def _send_event(self, event: Event) -> None:
        texts = event.encoded(frames.encode)
        if isinstance(event, Replay):
            pacing.SOCKETS.note_size(self.user_id, sum(map(len, texts)))
        for text in texts:
            await self._send(text)

    async def _refuse(self, refusal: Refused, content: Any) -> None:
        client_id = content.get("clientId") if content else None
        frame = frames.Error(
            status=refusal.status,
            message=refusal.message,
            retry_at=refusal.retry_at,
            client_id=client_id[:200] if isinstance(client_id, str) else None,
        )
        await self._send(frame.encode())

    async def _send(self, text: str) -> None:
        if not self.closing:
            try:
                await self.base_send({"type": "websocket.send", "text": text})
            except (OSError, RuntimeError):  # The client has gone, and the disconnect is on its way.
                self.closing = True


def _decode(text: str | None) -> dict[str, Any]:
    if text and len(text) > (conf().MAX_MESSAGE_CHARACTERS + prompts.MAX_CONTEXT_BYTES) * JSON_OVERHEAD + 4096:
        raise limits.message_too_large()
    try:
        content = json.loads(text or "")
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Refused("invalid_message", _("A frame is one JSON object, sent as text."))
    return {storable(key): storable(value) if isinstance(value, str) else value for key, value in content.items()}
