"""Finds a user's own conversation. Every call of the service starts here."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from chat_scopes.models import Conversation
from chat_scopes.policy import scopes, users
from chat_scopes.values.errors import denied

ConversationId = UUID | str


@dataclass(frozen=True)
class ScopeRef:
    """Names a scope as conversations do: by its kind and its key."""

    kind: str
    key: str

    @classmethod
    def named(cls, kind: str, scope_id: Any) -> "ScopeRef":
        """From what a client sent. Raises `Refused` if that cannot name a scope."""
        return cls(kind, scopes.get_kind(kind).key(scope_id))

    @classmethod
    def of(cls, conversation: Conversation) -> "ScopeRef":
        return cls(conversation.kind, conversation.scope_key)


def owned(user: Any, conversation_id: ConversationId, about: ScopeRef | None = None) -> Conversation:
    """Return the conversation if it is this user's. Its `owner` has just been read, and is active."""
    owner = users.actor(user)
    try:
        conversation = Conversation.objects.get(uuid=conversation_id, owner_id=owner.pk)
    except (Conversation.DoesNotExist, ValidationError):
        raise denied("the user has no such conversation") from None
    if about not in (None, ScopeRef.of(conversation)):
        raise denied("the conversation is about another object")
    conversation.owner = owner
    return conversation


def readable(user: Any, conversation_id: ConversationId, about: ScopeRef | None = None) -> Conversation:
    """Like `owned`, but the user must also still have access to the scope."""
    conversation = owned(user, conversation_id, about)
    scopes.reach(conversation.owner, conversation.kind, conversation.scope_key)
    return conversation
