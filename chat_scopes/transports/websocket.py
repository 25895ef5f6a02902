"""The socket: it reads a frame, calls the service, and lets a follower send what comes of it."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _
from pydantic import ValidationError

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy.scopes import get_kind
from chat_scopes.runtime.pools import in_service
from chat_scopes.service import access, lists, sending, stopping
from chat_scopes.service.access import Fresh, Place
from chat_scopes.store import transcript
from chat_scopes.store.transcript import Cursor
from chat_scopes.streaming.subscription import Follower
from chat_scopes.transports import auth, frames
from chat_scopes.transports import session_watch as logins
from chat_scopes.transports.session_watch import SIGNED_OUT
from chat_scopes.values.errors import Refused, invalid, unavailable
from chat_scopes.values.shapes import ScopedChatMessage
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")

T = TypeVar("T")

UNKNOWN_KIND = 4404
# JSON may spend twelve characters on one, as two escaped halves of a surrogate pair.
JSON_OVERHEAD = 12


class SignedOut(Exception):
    pass


class ChatConsumer(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    user_id: Any = None
    place: Place | None = None
    follower: Follower | None = None
    closing = False

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Unlike Channels' own loop, this one joins no layer and never waits for the shared sync thread."""
        self.scope, self.base_send = scope, send
        self.kind = scope["url_route"]["kwargs"]["kind"]
        try:
            while (event := await receive())["type"] != "websocket.disconnect":
                if event["type"] == "websocket.connect":
                    await self.connect()
                elif not self.closing:
                    await self.receive(event.get("text"))
        finally:
            self.closing = True
            self.detach()
            logins.forget(self)

    async def connect(self) -> None:
        request = auth.socket_request(self.scope)
        from_browser = "Origin" in request.headers
        if not (auth.trusts_origin(request) if from_browser else conf().AUTHENTICATE):
            return await self.close()
        try:
            self.user_id = await in_service(lambda: getattr(auth.socket_user(self.scope), "pk", None))
        except (OperationalError, InterfaceError):
            return await self.close()
        if self.user_id is None and not from_browser:
            return await self.close()
        await self.accept()
        if self.user_id is None or self.kind not in conf().SCOPES:
            return await self.close(SIGNED_OUT if self.user_id is None else UNKNOWN_KIND)
        return logins.watch(self)

    async def close(self, code: Any = None, reason: str | None = None) -> None:
        if not self.closing:
            self.closing = True
            self.detach()
            with suppress(OSError):
                await super().close(code, reason)

    async def send_text(self, text: str) -> None:
        if not self.closing:
            try:
                await self.base_send({"type": "websocket.send", "text": text})
            except (OSError, RuntimeError):  # The client has gone, and the disconnect is on its way.
                self.closing = True

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        content: Any = None
        try:
            content = decode(text_data)
            await self.receive_json(content)
        except SignedOut:
            await self.close(SIGNED_OUT)
        except Refused as refusal:
            await self.refuse(refusal, content)
        except Exception:
            logger.exception("a frame could not be handled")
            await self.refuse(unavailable(), content)

    async def refuse(self, refusal: Refused, content: Any) -> None:
        client_id = content.get("clientId") if content else None
        frame = frames.Error(
            status=refusal.status,
            message=refusal.message,
            retry_at=refusal.retry_at,
            client_id=client_id[:200] if isinstance(client_id, str) else None,
        )
        await self.send_text(frame.encode())

    async def receive_json(self, content: Any, **kwargs: Any) -> None:
        try:
            frame = ScopedChatMessage.model_validate(
                {**content, "scopeId": None} if self.place else content, by_name=False
            )
        except ValidationError as error:
            raise invalid(error) from None
        if frame.type == "ping":
            return await self.send_text(frames.Notice(type="pong", status="ok", message="pong").encode())
        if self.place is None and frame.scope_id is None:
            await self.as_user(lambda user: None)
            raise Refused("scope_required", _("The first frame needs a scopeId."))
        place = self.place or Place(self.kind, get_kind(self.kind).key(frame.scope_id))
        conversation_id = frame.conversation_id or (self.follower.uuid if self.follower else None)
        handle = {"message": self.post, "load_conversation": self.load, "force_unlock": self.unlock}[frame.type]
        return await handle(frame, place, conversation_id)

    async def post(self, frame: ScopedChatMessage, place: Place, conversation_id: UUID | None) -> None:
        content = frame.content or ""
        posted = await self.as_user(lambda user: sending.post(user, content, place, conversation_id, frame.client_id))
        follower = self.follower
        if follower is None or follower.closed or follower.uuid != posted.conversation.uuid:
            follower = self.attach(posted.conversation, posted.cursor)
        echo = posted.receipt.message.id if posted.receipt.repeated else None
        await follower.catch_up(posted.conversation.version, echo)
        if posted.cursor.version == 0 and posted.cursor.title:  # With no model to ask, it was titled as it opened.
            info = transcript.info(posted.conversation)
            await self.send_text(
                frames.InfoFrame(type="info", conversation_id=info.conversation_id, data=info).encode()
            )

    async def load(self, frame: ScopedChatMessage, place: Place, conversation_id: UUID | None) -> None:
        if conversation_id is None:
            raise Refused("invalid_message", _("Say which conversationId to load."))
        conversation = await self.as_user(lambda user: access.readable(user, conversation_id, place))
        await self.attach(conversation, None).catch_up(conversation.version)

    async def unlock(self, frame: ScopedChatMessage, place: Place, conversation_id: UUID | None) -> None:
        stopped = False
        if conversation_id is None:
            await self.as_user(lambda user: lists.scope(user, place.kind, place.key))
        else:
            conversation = await self.as_user(lambda user: access.owned(user, conversation_id, place))
            stopped = await stopping.astop(conversation, frame.reason or "", in_service)
            if self.follower and self.follower.uuid == conversation_id:
                await self.follower.catch_up(read=True)
        self.place = place
        status, sentence = ("stopped", _("The answer was stopped.")) if stopped else ("idle", _("Nothing was running."))
        notice = frames.Notice(type="unlocked", conversation_id=conversation_id, status=status, message=sentence)
        await self.send_text(notice.encode())

    async def as_user(self, call: Callable[[Fresh], T]) -> T:
        def authenticated() -> T:
            user = auth.socket_user(self.scope)
            if user is None or user.pk != self.user_id:
                raise SignedOut
            return call(Fresh(user))

        return await in_service(authenticated)

    def attach(self, conversation: Conversation, cursor: Cursor | None) -> Follower:
        left, self.place = self.follower, Place(conversation.kind, conversation.scope_key)
        scope_id = get_kind(conversation.kind).scope_id(conversation.scope_key)
        self.follower = Follower(self.send_text, conversation.pk, conversation.uuid, scope_id, cursor)
        if left:
            left.close()
        return self.follower

    def detach(self) -> None:
        if self.follower:
            self.follower.close()


def decode(text: str | None) -> dict[str, Any]:
    if text and len(text) > conf().MAX_MESSAGE_CHARACTERS * JSON_OVERHEAD + 4096:
        raise sending.too_large()
    try:
        content = json.loads(text or "")
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise Refused("invalid_message", _("A frame is one JSON object, sent as text."))
    return {storable(key): storable(value) if isinstance(value, str) else value for key, value in content.items()}
