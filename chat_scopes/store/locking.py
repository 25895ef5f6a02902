"""Changing a conversation: lock its row, raise its version, and announce the change after commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from uuid import UUID

from django.db.models import F
from django.dispatch import Signal

from chat_scopes.models import Conversation
from chat_scopes.store.database import after_commit, atomic
from chat_scopes.values.errors import denied

TRACKED = ("title", "title_is_custom", "updated_at", "version", "epoch", "head_id", "length", "queued", "unread")
# The version of a deleted conversation. It is higher than any that a reader has seen.
DELETED = 2**62

# Sent with `conversation_id` and `version`. The runtime passes it on to the conversation's subscriptions.
changed = Signal()


def announce(conversation_id: UUID, version: int) -> None:
    after_commit(partial(changed.send, Conversation, conversation_id=conversation_id, version=version))


def lock(conversation_id: int) -> Conversation:
    """Raise the conversation's version, which locks its row until the transaction ends."""
    if not Conversation.objects.filter(pk=conversation_id).update(version=F("version") + 1):
        raise denied()
    return Conversation.objects.get(pk=conversation_id)


@contextmanager
def tracking(conversation: Conversation) -> Iterator[Conversation]:
    """Save the fields that the block changes on a locked conversation, and announce its new version."""
    before = {name: getattr(conversation, name) for name in TRACKED}
    yield conversation
    if edited := {name: now for name in TRACKED if (now := getattr(conversation, name)) != before[name]}:
        Conversation.objects.filter(pk=conversation.pk).update(**edited)
    announce(conversation.uuid, conversation.version)


@contextmanager
def changing(conversation_id: int) -> Iterator[Conversation]:
    """A transaction that locks and tracks one conversation."""
    with atomic(), tracking(lock(conversation_id)) as conversation:
        yield conversation
