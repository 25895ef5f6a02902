"""Storing a message, exactly once, and starting or joining its turn."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.db import IntegrityError, connection
from django.db.models import Model
from django.utils.translation import gettext as _

from chat_scopes.backends import wiring
from chat_scopes.backends.compaction import opening_words
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Message, Task, Turn
from chat_scopes.policy import limits
from chat_scopes.policy.scopes import get_kind, kind_of
from chat_scopes.runtime import runner
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId, Place
from chat_scopes.store import branches, locking, transcript, turns
from chat_scopes.store.transcript import Cursor
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.shapes import ChatMessage
from chat_scopes.values.text import storable


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """`workflow_id` names the turn that was started or, when the message is queued, the one that it waits for."""

    conversation_id: UUID
    workflow_id: UUID | None
    message: ChatMessage
    repeated: bool = False


@dataclass(frozen=True)
class Posted:
    """A receipt, with the point from which a socket must follow to see the turn whole."""

    receipt: Receipt
    conversation: Conversation
    cursor: Cursor = field(kw_only=True)


def send(
    user: Any,
    content: str,
    *,
    scope: Model | None = None,
    kind: str | None = None,
    conversation_id: ConversationId | None = None,
    client_id: str | None = None,
) -> Receipt:
    """Store a message, and start a turn or queue behind the running one. With only `scope`, it opens a conversation."""
    place = None
    if scope is not None:
        wired = kind_of(scope, kind)
        place = Place(wired.name, wired.key(scope.pk))
    return post(user, content, place, conversation_id, client_id).receipt


def post(
    user: Any, content: str, place: Place | None, conversation_id: ConversationId | None, client_id: str | None
) -> Posted:
    fields = prompt_fields(content)
    owner = access.actor(user)
    if conversation_id is not None:
        conversation = access.owned(access.Fresh(owner), conversation_id, place)
    elif place is not None:
        conversation = Conversation(owner=owner, kind=place.kind, scope_key=place.key, version=1)
    else:
        raise Refused("scope_required", _("Say which object or conversation this is about."))
    scope = access.scope_of(conversation)
    if not conversation.pk:  # The database may match a key that is spelt differently, as MariaDB does for case.
        conversation.scope_key = str(scope.pk)
    fields |= client_fields(owner, client_id)
    if not conversation.pk and not wiring.has_model(get_kind(conversation.kind)):
        conversation.title = opening_words(fields["text"])
    # A host's own transaction may yet change the user or the scope, and then the runner must read them again.
    checked = None if connection.in_atomic_block else (owner, scope)
    try:
        limits.check_budget(owner, scope)
        with limits.locked_user(owner.pk, spend=1):
            return deliver(conversation, fields, checked)
    except (IntegrityError, Refused):  # A repeat breaks the unique key, unless a limit stops it first.
        if repeat := repeat_of(conversation, fields):
            return repeat
        raise


def deliver(conversation: Conversation, fields: dict[str, Any], checked: tuple[Any, Any] | None = None) -> Posted:
    """Append a prompt, in a transaction that holds the owner's lock."""
    if conversation.pk:
        conversation = locking.lock(conversation.pk)
        turn = turns.live(conversation)
        cursor = _cursor(conversation, turn, conversation.version - 1)
    else:
        conversation.save(force_insert=True)
        turn, cursor = None, Cursor(0, 0, conversation.title)
    with locking.tracking(conversation):
        if turn:
            limits.check_queue(conversation.queued)
            message = branches.append(conversation, role="user", status="queued", **fields)
        else:
            limits.check_running(conversation.owner_id)
            turn, message, answer = turns.answer(conversation, fields)
            runner.hand_over(turn, checked and runner.HeadStart(*checked, prompt=message, answer=answer))
    receipt = Receipt(
        conversation_id=conversation.uuid, workflow_id=turn.uuid, message=transcript.prompt_shape(message)
    )
    return Posted(receipt, conversation, cursor=cursor)


def prompt_fields(content: str, task: Task | None = None) -> dict[str, Any]:
    limit = conf().MAX_MESSAGE_CHARACTERS
    if len(content) > limit:
        raise too_large()
    if not content.strip():
        raise Refused("invalid_message", _("The message is blank."), field="content")
    text = storable(content)
    return {"text": text, "parts": [{"type": "text", "text": text}], "task": task, "scheduled": task is not None}


def too_large() -> Refused:
    sentence = _("A message can have at most %(count)d characters.") % {"count": conf().MAX_MESSAGE_CHARACTERS}
    return Refused("too_large", sentence, field="content")


def find_sent(user: Any, client_id: str) -> Receipt:
    owner = access.actor(user)
    message = _sent(client_fields(owner, client_id))
    if message is None:
        raise denied()
    return _stored(access.readable(access.Fresh(owner), message.conversation.uuid), message).receipt


def client_fields(owner: Any, client_id: str | None) -> dict[str, Any]:
    if not client_id:
        return {}
    if len(client_id) > 64:
        raise Refused("invalid_message", _("A clientId can have at most 64 characters."), field="clientId")
    client_id = storable(client_id)
    return {"client_id": client_id, "client_key": sha256(f"{owner.pk}\0{client_id}".encode()).hexdigest()}


def _sent(fields: dict[str, Any]) -> Message | None:
    if "client_key" not in fields:
        return None
    return next(iter(Message.objects.filter(client_key=fields["client_key"])), None)


def repeat_of(asked: Conversation, fields: dict[str, Any]) -> Posted | None:
    message = _sent(fields)
    if message is None:
        return None
    if (message.conversation.kind, message.conversation.scope_key) != (asked.kind, asked.scope_key):
        raise denied()
    return _stored(message.conversation, message)


def _stored(conversation: Conversation, message: Message) -> Posted:
    turn = turns.live(conversation)
    receipt = Receipt(
        conversation_id=conversation.uuid,
        workflow_id=turn.uuid if turn else None,
        message=transcript.prompt_shape(message),
        repeated=True,
    )
    return Posted(receipt, conversation, cursor=_cursor(conversation, turn, conversation.version))


def _cursor(conversation: Conversation, live: Turn | None, version: int) -> Cursor:
    return Cursor(min(version, live.opened_version - 1) if live else version, conversation.epoch, conversation.title)
