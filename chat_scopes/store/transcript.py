"""Reads of what clients may see."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.rendering import render
from chat_scopes.streaming import bus
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, JobInfo, Page, Part, TurnError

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


def messages(conversation_id: int, *more: str) -> QuerySet[Any]:
    """Rows, not models: a follower reads them twice a turn, and building models would be most of that cost."""
    return _columns(*more).filter(conversation_id=conversation_id)


@cache
def _columns(*more: str) -> QuerySet[Any]:
    own = ("id", "role", "status", "parts", "created_at", "client_id", "position", "siblings", "scheduled")
    turn = ("uuid", "status", "opened_version", "draft", "draft_seq", "error_code", "error_message")
    joined = [f"turn__{name}" for name in turn] + [f"conversation__{name}" for name in Cursor._fields]
    return Message.objects.values_list(*own, *joined, *more, named=True)


def shape(row: Any) -> ChatMessage:
    failed = row.role == "assistant" and row.turn__error_code
    error = TurnError(status=row.turn__error_code, message=row.turn__error_message) if failed else None
    return _shape(row, row.turn__draft if row.status == "streaming" else row.parts, row.turn__uuid, error)


def prompt(conversation_id: int, message_id: int) -> tuple[int, ChatMessage | None]:
    """With the version of the conversation at which it was read. None once it was cleared."""
    row = messages(conversation_id).filter(pk=message_id).first()
    return (row.conversation__version, shape(row)) if row else (0, None)


def prompt_shape(prompt: Message) -> ChatMessage:
    return _shape(prompt, prompt.parts, prompt.turn.uuid if prompt.turn else None, None)


def _shape(row: Any, parts: list[Part], workflow_id: UUID | None, error: TurnError | None) -> ChatMessage:
    return ChatMessage(
        id=row.id,
        role=row.role,
        status=row.status,
        parts=parts,
        created_at=row.created_at,
        workflow_id=workflow_id,
        client_id=row.client_id or None,
        position=row.position,
        versions=row.siblings,
        error=error,
        scheduled=row.scheduled,
    )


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


def _rows(conversation: Conversation, before: int | None) -> list[Any]:
    end = conversation.length if before is None else min(before, conversation.length)
    return list(messages(conversation.pk).filter(position__gte=end - PAGE, position__lt=end).order_by("position"))


def _page(rows: list[Any]) -> Page[ChatMessage]:
    first = rows[0].position if rows else 0
    return Page(results=[shape(row) for row in rows], next=str(first) if first else None)


def changes(conversation_id: int, cursor: Cursor | None) -> Changes | None:
    """All that happened after the cursor, as of one version; without a cursor, a replay. None once deleted."""
    conversations = Conversation.objects.filter(pk=conversation_id)
    if cursor and (rows := list(messages(conversation_id).filter(version__gt=cursor.version))):
        # The usual case takes one statement, which is consistent by itself.
        now = Cursor(rows[0].conversation__version, rows[0].conversation__epoch, rows[0].conversation__title)
        if (now.epoch, now.title) == (cursor.epoch, cursor.title):
            return Changes(since=cursor.version, cursor=now, info=None, entries=_entries(rows), replay=None)
    while conversation := next(iter(conversations.select_related("owner")), None):
        since = cursor.version if cursor else _before_live_turn(conversation)
        rows = list(messages(conversation_id).filter(version__gt=since))
        replay = _rows(conversation, None) if not cursor or cursor.epoch != conversation.epoch else None
        # These reads share no snapshot, so they count only if nothing was committed between them.
        if conversations.filter(version=conversation.version).exists():
            return Changes(
                since=since,
                cursor=Cursor(conversation.version, conversation.epoch, conversation.title),
                info=None if cursor and replay is None and cursor.title == conversation.title else info(conversation),
                entries=_entries(rows),
                replay=None if replay is None else _page(replay),
            )
    return None


def _before_live_turn(conversation: Conversation) -> int:
    opened = Turn.objects.filter(live_for=conversation).values_list("opened_version", flat=True)
    return next((version - 1 for version in opened), conversation.version)


def _entries(rows: list[Any]) -> list[Entry]:
    return [
        Entry(shape(row), row.turn__opened_version or 0, row.turn__status, row.turn__draft_seq)
        for row in sorted(rows, key=lambda row: row.id)
    ]


def versions(conversation_ids: list[int]) -> dict[int, tuple[int, int | None]]:
    """For each conversation that still exists: its version, and the number of its running turn's checkpoint."""
    rows = Conversation.objects.filter(pk__in=conversation_ids).values_list("pk", "version", "live_turn__draft_seq")
    return {pk: (version, seq) for pk, version, seq in rows}


def drafts(message_ids: list[int]) -> dict[int, bus.Checkpoint]:
    streaming = Message.objects.filter(pk__in=message_ids, status="streaming")
    rows = streaming.values_list("pk", "turn__draft_seq", "turn__draft")
    return {pk: bus.Checkpoint(seq, parts) for pk, seq, parts in rows}
