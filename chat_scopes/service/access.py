"""Ownership and scope access, which every call of the service starts with."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from chat_scopes.models import Conversation
from chat_scopes.policy import limits
from chat_scopes.values.errors import denied

ConversationId = UUID | str


@dataclass(frozen=True)
class Fresh:
    """A user who was read for this very call, and so need not be read again."""

    user: Any


@dataclass(frozen=True)
class Place:
    """A scope, by the names under which its conversations are stored."""

    kind: str
    key: str


def actor(user: Any) -> Any:
    if isinstance(user, Fresh):
        return user.user
    if not user.is_authenticated:
        raise denied()
    return limits.fresh_user(user.pk)


def owned(user: Any, conversation_id: ConversationId, within: Place | None = None) -> Conversation:
    """The conversation, with its owner freshly read."""
    owner = actor(user)
    try:
        conversation = Conversation.objects.get(uuid=conversation_id, owner_id=owner.pk)
    except (Conversation.DoesNotExist, ValidationError):
        raise denied() from None
    if within not in (None, Place(conversation.kind, conversation.scope_key)):
        raise denied()
    conversation.owner = owner
    return conversation


def scope_of(conversation: Conversation) -> Any:
    return limits.reach(conversation.owner, conversation.kind, conversation.scope_key)


def readable(user: Any, conversation_id: ConversationId, within: Place | None = None) -> Conversation:
    conversation = owned(user, conversation_id, within)
    scope_of(conversation)
    return conversation


def usable(user: Any, conversation_id: ConversationId) -> Conversation:
    """The conversation, if a turn may start in it."""
    conversation = owned(user, conversation_id)
    limits.check_budget(conversation.owner, scope_of(conversation))
    return conversation
