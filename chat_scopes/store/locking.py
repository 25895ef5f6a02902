"""Changing a conversation: lock its row, raise its version, and announce the change after commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import F
from django.dispatch import Signal

from chat_scopes.models import Conversation
from chat_scopes.store.database import after_commit, atomic, connection
from chat_scopes.values.errors import denied

TRACKED = (
    "title",
    "title_is_custom",
    "updated_at",
    "version",
    "epoch",
    "head_id",
    "length",
    "queued",
    "unread",
    "chosen_model",
    "has_live_turn",
    "may_have_waiting_calls",
    "may_have_notes",
    "team_version",
    "member_count",
    "agent_paused",
)
# The version of a deleted conversation. It is higher than any that a reader has seen.
DELETED = 2**62

# Sent with `conversation_id` and `version`. The runtime passes it on to the conversation's subscriptions.
changed = Signal()


def announce(conversation_id: UUID, version: int) -> None:
    after_commit(partial(changed.send, Conversation, conversation_id=conversation_id, version=version))


def lock_and_read(conversation_id: int, **annotations: Any) -> Conversation:
    """Lock a conversation until the transaction ends, with one statement. SQLite needs a write before this read."""
    no_key = connection().features.has_select_for_no_key_update  # It lets rows that refer to this one be added.
    locked = Conversation.objects.select_for_update(no_key=no_key).annotate(**annotations).filter(pk=conversation_id)
    conversation: Conversation | None = next(iter(locked), None)
    if conversation is None:
        raise denied()
    return conversation


@contextmanager
def tracking(conversation: Conversation, *, raise_version: bool) -> Iterator[Conversation]:
    """Save the fields that the block changes on a locked conversation, and announce its new version."""
    before = {name: getattr(conversation, name) for name in TRACKED}
    if raise_version:
        conversation.version += 1
    yield conversation
    if edited := {name: now for name in TRACKED if (now := getattr(conversation, name)) != before[name]}:
        Conversation.objects.filter(pk=conversation.pk).update(**edited)
    announce(conversation.uuid, conversation.version)


@contextmanager
def changing(conversation_id: int) -> Iterator[Conversation]:
    """A transaction that locks and tracks one conversation."""
    with atomic():
        row = Conversation.objects.filter(pk=conversation_id)
        if not row.update(version=F("version") + 1):
            raise denied()
        with tracking(row.get(), raise_version=False) as conversation:
            yield conversation
