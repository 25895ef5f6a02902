"""Finds a conversation in which a user has a role, and checks that they can still reach its scope."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from chat_scopes.models import Conversation
from chat_scopes.policy import roles, scopes, users
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import denied
from chat_scopes.values.privacy import Reader
from chat_scopes.values.shapes import Person, Role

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


def find(user: Any, conversation_id: ConversationId, about: ScopeRef | None = None) -> Conversation:
    """Return the conversation, with this user as its `reader`, if they are active and have a role in it."""
    user = users.actor(user)
    try:
        found = roles.conversations_of(user).get(uuid=conversation_id)
    except (Conversation.DoesNotExist, ValidationError):
        raise denied("the user has no such conversation") from None
    if about not in (None, ScopeRef.of(found)):
        raise denied("the conversation is about another object")
    return read_by(user, found, found.role)


def read_by(user: Any, conversation: Conversation, role: Role) -> Conversation:
    conversation.reader = Reader(user.pk, Person.of(user), role)
    if conversation.owner_id == user.pk:  # This spares a query for the owner's name.
        conversation.owner = user
    return conversation


def joined(
    user: Any, conversation_id: ConversationId, about: ScopeRef | None = None, *, role: Role = "reader"
) -> Conversation:
    """Like `find`, but the user needs at least this role and, unless they are the owner, access to the scope."""
    member = users.checked(user)
    conversation = find(member, conversation_id, about)
    if conversation.reader.role != "owner":
        scopes.reach(member.user, conversation.kind, conversation.scope_key)
    roles.require(conversation.reader.role, role)
    return conversation


def owned(user: Any, conversation_id: ConversationId) -> Conversation:
    return joined(user, conversation_id, role="owner")


def readable(
    user: Any, conversation_id: ConversationId, about: ScopeRef | None = None, *, role: Role = "reader"
) -> Conversation:
    """Like `joined`, but an owner must have access to the scope too."""
    reader = users.checked(user)
    conversation = find(reader, conversation_id, about)
    scopes.reach(reader.user, conversation.kind, conversation.scope_key)
    roles.require(conversation.reader.role, role)
    return conversation


def check_access(context: TurnContext) -> Any:
    """For a tool: return the turn's scope as it is now, or raise `Refused` if its user can no longer reach it."""
    return scopes.reach(users.read(context.user.pk).user, context.kind, scopes.key_of(context.scope))
