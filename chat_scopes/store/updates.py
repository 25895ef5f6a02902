"""What has changed in a conversation since a reader last looked.

Subscriptions share these reads, so they are unfiltered, and each subscription applies its own reader.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.store import members, transcript
from chat_scopes.store.leases import Checkpoint
from chat_scopes.values.privacy import UNFILTERED
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Page

MAX_VERSIONS_BEHIND = 50


class Cursor(NamedTuple):
    """The state of a conversation that a reader has seen."""

    version: int
    epoch: int
    title: str


@dataclass(frozen=True, kw_only=True)
class ChangedMessage:
    """A message, with the facts about its turn that a subscription needs."""

    message: ChatMessage
    opened_version: int
    turn_status: Any
    # A streaming answer's saved draft, with every part, since later batches refer to parts by index.
    checkpoint: Checkpoint


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The way from version `since` to `cursor`. `info` is set if the title or members changed, or with a `replay`."""

    since: int
    cursor: Cursor
    messages: list[ChangedMessage]
    info: ChatConversationInfo | None = None
    replay: Page[ChatMessage] | None = None
    member_ids: Collection[Any] = ()  # With the owner's, if the conversation has ever been shared.


def after(conversation_id: int, cursor: Cursor | None) -> Changes | None:
    """Return all that happened after the cursor, or a replay if there is none. None means that it was deleted."""
    if cursor and (rows := _newer(conversation_id, cursor.version)):
        # Usually only messages have changed, and this one statement is all that it takes.
        now = Cursor(rows[0].conversation__version, rows[0].conversation__epoch, rows[0].conversation__title)
        team_version = rows[0].conversation__team_version
        if (now.epoch, now.title) == (cursor.epoch, cursor.title) and team_version <= cursor.version:
            member_ids = members.roles(conversation_id) if team_version else ()
            return Changes(since=cursor.version, cursor=now, messages=_changed(rows), member_ids=member_ids)
    conversations = Conversation.objects.filter(pk=conversation_id)
    while conversation := next(iter(conversations.select_related("owner")), None):
        conversation.reader = UNFILTERED
        since = cursor.version if cursor else _before_live_turn(conversation)
        rows = _newer(conversation_id, since)
        replay = transcript.page(conversation) if not cursor or cursor.epoch != conversation.epoch else None
        same_info = cursor and cursor.title == conversation.title and conversation.team_version <= cursor.version
        member_ids = members.roles(conversation_id) if conversation.team_version else ()
        # Those were separate statements. If something was committed between them, read again.
        if conversations.filter(version=conversation.version).exists():
            return Changes(
                since=since,
                cursor=Cursor(conversation.version, conversation.epoch, conversation.title),
                messages=_changed(rows),
                info=None if same_info and replay is None else transcript.info(conversation),
                replay=replay,
                member_ids=member_ids,
            )
    return None


def as_written(cursor: Cursor, conversation: Conversation, written: list[Message]) -> Changes:
    """What `after` will return once this transaction has committed, if it changes nothing but these messages."""
    rows = [transcript.as_row(message) for message in written]
    return Changes(since=cursor.version, cursor=cursor._replace(version=conversation.version), messages=_changed(rows))


def cursor_before(conversation: Conversation, live: Turn | None, version: int) -> Cursor:
    """A cursor at this version or, if that is earlier, just before the live turn, so that the turn is seen whole."""
    return Cursor(min(version, live.opened_version - 1) if live else version, conversation.epoch, conversation.title)


def cursor_at(conversation: Conversation, version: int, epoch: int) -> Cursor | None:
    """The cursor that a client names. One that is far behind gets a replay, which is bounded, in place of it all."""
    behind = conversation.version - version  # It is negative once a backup has been restored.
    return Cursor(version, epoch, "") if 0 <= behind <= MAX_VERSIONS_BEHIND else None


def prompt(conversation_id: int, message_id: int) -> tuple[int, ChatMessage | None]:
    """Return the conversation's version and one prompt as of that version, or None if it was cleared."""
    row = transcript.messages(conversation_id).filter(pk=message_id).first()
    return (row.conversation__version, transcript.shapes([row], UNFILTERED)[0]) if row else (0, None)


def versions(conversation_ids: list[int]) -> dict[int, tuple[int, int | None]]:
    """For each conversation that still exists: its version, and the batch number of its live turn's saved draft."""
    rows = Conversation.objects.filter(pk__in=conversation_ids).values_list("pk", "version", "live_turn__draft_seq")
    return {pk: (version, seq) for pk, version, seq in rows}


def drafts(message_ids: list[int], after: int = 0) -> dict[int, Checkpoint]:
    """The saved drafts of these answers that have got past the batch numbered `after`."""
    streaming = Message.objects.filter(pk__in=message_ids, status="streaming", turn__draft_seq__gt=after)
    rows = streaming.values_list("pk", "turn__draft_seq", "turn__draft", "turn__activity")
    return {pk: Checkpoint(seq, parts, activity) for pk, seq, parts, activity in rows}


def _newer(conversation_id: int, version: int) -> list[Any]:
    return list(transcript.messages(conversation_id).filter(version__gt=version))


def _before_live_turn(conversation: Conversation) -> int:
    opened = Turn.objects.filter(live_for=conversation).values_list("opened_version", flat=True)
    return next((version - 1 for version in opened), conversation.version)


def _changed(rows: list[Any]) -> list[ChangedMessage]:
    rows = sorted(rows, key=_in_order_of_turns)
    return [
        ChangedMessage(
            message=message,
            opened_version=row.turn__opened_version or 0,
            turn_status=row.turn__status,
            checkpoint=Checkpoint(row.turn__draft_seq, row.turn__draft, row.turn__activity),
        )
        for row, message in zip(rows, transcript.shapes(rows, UNFILTERED), strict=True)
    ]


def _in_order_of_turns(row: Any) -> tuple[float, int]:
    """Withdrawn prompts come first and queued ones last. A prompt that waited is older than the answers ahead of it."""
    return row.turn__opened_version or (0 if row.position is None else math.inf), row.id
