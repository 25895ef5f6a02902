"""Follows a conversation as it changes."""

from chat_scopes.models import Conversation
from chat_scopes.policy.scopes import get_kind, is_objectless
from chat_scopes.runtime import process
from chat_scopes.store.changes import Cursor
from chat_scopes.streaming.subscription import Subscription


def subscribe(conversation: Conversation, cursor: Cursor | None = None) -> Subscription:
    """For a conversation that the caller has found through `access`. Without a cursor, it starts with a replay."""
    kind = conversation.kind
    scope_id = None if is_objectless(kind) else get_kind(kind).scope_id(conversation.scope_key)
    return Subscription(process.current().hub(), conversation.pk, conversation.uuid, scope_id, cursor)
