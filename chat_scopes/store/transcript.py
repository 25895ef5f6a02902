"""Reads of what clients may see."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from django.db.models import QuerySet

from chat_scopes import bus
from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.rendering import render
from chat_scopes.shapes import ChatConversationInfo, ChatMessage, JobInfo, Page

PAGE = 40


class Cursor(NamedTuple):
    """How far a reader has got."""

    version: int
    epoch: int
    title: str


@dataclass(frozen=True)
class Entry:
    """A message, and what a follower must know of its turn."""

    message: ChatMessage
    opened_version: int
    turn_status: Any
    draft_seq: int


@dataclass(frozen=True, kw_only=True)
class Changes:
    since: int
    cursor: Cursor
    info: ChatConversationInfo | None
    entries: list[Entry]
    replay: Page[ChatMessage] | None

    @property
    def lacks_html(self) -> bool:
        return self.replay is not None or any(lacks_html(entry.message) for entry in self.entries)

    def with_html(self) -> "Changes":
        """A step of its own, so that a long answer holds no database connection while it is rendered."""
        entries = [replace(entry, message=with_html(entry.message)) for entry in self.entries]
        return replace(self, entries=entries, replay=self.replay and _rendered(self.replay))


def info(conversation: Conversation) -> ChatConversationInfo:
    return ChatConversationInfo(
        id=conversation.pk,
        conversation_id=conversation.uuid,
        title=conversation.title or None,
        owner=conversation.owner.get_username(),
        last_updated=conversation.updated_at,
    )


def messages(conversation_id: int) -> QuerySet[Message]:
    rows = Message.objects.filter(conversation_id=conversation_id)
    return rows.select_related("turn").defer("text", "turn__history", "turn__error_cause")


def shape(message: Message, *, html: bool = True) -> ChatMessage:
    turn, parts, error = message.turn, message.parts, None
    if turn and message.status == "streaming":
        parts = turn.draft
    elif turn and message.role == "assistant" and turn.error_code:
        error = {"status": turn.error_code, "message": turn.error_message}
    shaped = ChatMessage(
        id=message.pk,
        role=message.role,
        status=message.status,
        parts=parts,
        created_at=message.created_at,
        workflow_id=turn.uuid if turn else None,
        client_id=message.client_id or None,
        position=message.position,
        versions=message.siblings,
        error=error,
        scheduled=message.scheduled,
    )
    return with_html(shaped) if html else shaped


def lacks_html(message: ChatMessage) -> bool:
    return message.role == "assistant" and message.status != "streaming"


def with_html(message: ChatMessage) -> ChatMessage:
    if not lacks_html(message):
        return message
    parts = [{**part, "html": render(part["text"])} if part["type"] == "text" else part for part in message.parts]
    return message.model_copy(update={"parts": parts})


def job_info(job: Job) -> JobInfo:
    fields = ("type", "name", "state", "attempts", "input", "output", "input_tokens", "output_tokens")
    return JobInfo(
        job_id=job.uuid,
        workflow_id=job.turn.uuid,
        failure=job.failure or None,
        started_at=job.started_at,
        ended_at=job.ended_at,
        **{name: getattr(job, name) for name in fields},
    )


def page(conversation: Conversation, before: int | None = None) -> Page[ChatMessage]:
    return _rendered(_page(_rows(conversation, before)))


def _rendered(plain: Page[ChatMessage]) -> Page[ChatMessage]:
    return Page(results=[with_html(message) for message in plain.results], next=plain.next)


def _rows(conversation: Conversation, before: int | None) -> list[Message]:
    end = conversation.length if before is None else min(before, conversation.length)
    return list(messages(conversation.pk).filter(position__gte=end - PAGE, position__lt=end).order_by("position"))


def _page(rows: list[Message]) -> Page[ChatMessage]:
    first = rows[0].position if rows else 0
    return Page(results=[shape(row, html=False) for row in rows], next=str(first) if first else None)


def changes(conversation_id: int, cursor: Cursor | None) -> Changes | None:
    """All that happened after the cursor, as of one version; without a cursor, a replay. None once deleted."""
    if cursor:
        # The usual case takes one statement, which is consistent by itself.
        rows = list(messages(conversation_id).filter(version__gt=cursor.version).select_related("conversation"))
        if rows and rows[0].conversation.epoch == cursor.epoch:
            return _changes(rows[0].conversation, cursor, cursor.version, rows, None)
    conversations = Conversation.objects.filter(pk=conversation_id)
    while conversation := next(iter(conversations.select_related("owner")), None):
        since = cursor.version if cursor else _before_live_turn(conversation)
        rows = list(messages(conversation_id).filter(version__gt=since))
        replay = _rows(conversation, None) if not cursor or cursor.epoch != conversation.epoch else None
        # These reads share no snapshot, so they count only if nothing was committed between them.
        if conversations.filter(version=conversation.version).exists():
            return _changes(conversation, cursor, since, rows, replay)
    return None


def _changes(
    conversation: Conversation, cursor: Cursor | None, since: int, rows: list[Message], replay: list[Message] | None
) -> Changes:
    retitled = cursor is None or cursor.title != conversation.title
    return Changes(
        since=since,
        cursor=Cursor(conversation.version, conversation.epoch, conversation.title),
        info=info(conversation) if retitled or replay is not None else None,
        entries=[_entry(row) for row in sorted(rows, key=lambda row: row.pk)],
        replay=None if replay is None else _page(replay),
    )


def _before_live_turn(conversation: Conversation) -> int:
    opened = Turn.objects.filter(live_for=conversation).values_list("opened_version", flat=True)
    return next((version - 1 for version in opened), conversation.version)


def _entry(row: Message) -> Entry:
    turn, message = row.turn, shape(row, html=False)
    return Entry(message, turn.opened_version, turn.status, turn.draft_seq) if turn else Entry(message, 0, "", 0)


def versions(conversation_ids: list[int]) -> dict[int, tuple[int, int | None]]:
    """For each conversation that still exists: its version, and the number of its running turn's checkpoint."""
    rows = Conversation.objects.filter(pk__in=conversation_ids).values_list("pk", "version", "live_turn__draft_seq")
    return {pk: (version, seq) for pk, version, seq in rows}


def drafts(message_ids: list[int]) -> dict[int, bus.Checkpoint]:
    streaming = Message.objects.filter(pk__in=message_ids, status="streaming")
    rows = streaming.values_list("pk", "turn__draft_seq", "turn__draft")
    return {pk: bus.Checkpoint(seq, parts) for pk, seq, parts in rows}
