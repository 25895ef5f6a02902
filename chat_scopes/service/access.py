"""Finds a user's own conversation. Every call of the service starts here."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from chat_scopes.models import Conversation
from chat_scopes.policy import roles, scopes, users
from chat_scopes.values.context import TurnContext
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
    """Return the conversation if this user is active and has a role in it."""
    user = users.actor(user)
    try:
        conversation = roles.conversations_of(user).get(uuid=conversation_id)
    except (Conversation.DoesNotExist, ValidationError):
        raise denied("the user has no such conversation") from None
    if about not in (None, ScopeRef.of(conversation)):
        raise denied("the conversation is about another object")
    if conversation.owner_id == user.pk:  # This spares a query for the owner's name.
        conversation.owner = user
    return conversation


def readable(user: Any, conversation_id: ConversationId, about: ScopeRef | None = None) -> Conversation:
    """Like `owned`, but the user must also still have access to the scope."""
    reader = users.checked(user)
    conversation = owned(reader, conversation_id, about)
    scopes.reach(reader.user, conversation.kind, conversation.scope_key)
    return conversation


def check_access(context: TurnContext) -> Any:
    """For a tool: return the turn's scope as it is now, or raise `Refused` if its user can no longer reach it."""
    return scopes.reach(users.read(context.user.pk).user, context.kind, scopes.key_of(context.scope))
