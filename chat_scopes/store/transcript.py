"""Reads rows into the shapes that clients get. HTML is added later, by `rendering.with_html`."""

from collections.abc import Iterator
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Length

from chat_scopes.models import Conversation, Job, Message, Turn, database_alias
from chat_scopes.store.files import with_urls
from chat_scopes.values.joining import with_joined
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Feedback, JobInfo, Page, TurnError

PAGE = 40
PAGE_CHARACTERS = 1_000_000


def info(conversation: Conversation) -> ChatConversationInfo:
    return ChatConversationInfo(
        id=conversation.pk,
        conversation_id=conversation.uuid,
        title=conversation.title or None,
        owner=conversation.owner.get_username(),
        last_updated=conversation.updated_at,
    )


def messages(conversation_id: int, *more: str) -> QuerySet[Any]:
    """A conversation's messages as named tuples, for `shape`. Building models would be most of the cost of a read."""
    return _columns(database_alias(), *more).filter(conversation_id=conversation_id)


@cache
def _columns(alias: str, *more: str) -> QuerySet[Any]:
    own = ("id", "role", "status", "parts", "created_at", "client_id", "position", "siblings", "scheduled")
    feedback = ("rating", "rating_comment")
    turn = ["uuid", "status", "trigger", "opened_version", "draft", "draft_seq", "activity", "summarised_through"]
    turn += ["left_out", "cut_short", "error_code", "error_message", "error_reason", "retry_at"]
    joined = [f"turn__{name}" for name in turn] + [f"conversation__{name}" for name in ("version", "epoch", "title")]
    return Message.objects.using(alias).values_list(*own, *feedback, *joined, *more, named=True)


def page(conversation: Conversation, before: int | None = None) -> Page[ChatMessage]:
    """The messages of the current branch that come just before a position, or its last ones."""
    end = conversation.length if before is None else min(before, conversation.length)
    # A client needs the last prompt and its answer together, and so all that is queued behind them.
    start = _page_start(conversation, end, at_least=2 + (conversation.queued if before is None else 0))
    rows = list(messages(conversation.pk).filter(position__gte=start, position__lt=end).order_by("position"))
    first = rows[0].position if rows else 0
    return Page(results=[shape(row) for row in rows], next=str(first) if first else None)


def _page_start(conversation: Conversation, end: int, at_least: int) -> int:
    """A page has `PAGE` messages, or fewer if they would exceed `PAGE_CHARACTERS`."""
    if end > at_least:
        candidates = Message.objects.filter(conversation=conversation, position__gte=end - PAGE, position__lt=end)
        total = 0
        for position, size in candidates.order_by("-position").values_list("position", Length("parts")):
            total += size
            if total > PAGE_CHARACTERS:
                return min((position or 0) + 1, end - at_least)
    return end - PAGE


def pages(conversation: Conversation, size: int) -> Iterator[list[ChatMessage]]:
    """The whole current branch from its start. Each page is read only when it is asked for."""
    end = 0
    while (start := end) < conversation.length:
        end = _page_end(conversation, start, size)
        rows = list(messages(conversation.pk).filter(position__gte=start, position__lt=end))
        if not Conversation.objects.filter(pk=conversation.pk, epoch=conversation.epoch).exists():
            raise RuntimeError("The branch changed during its export.")  # Better to fail than to mix branches.
        yield [shape(row) for row in sorted(rows, key=lambda row: row.id)]


def _page_end(conversation: Conversation, start: int, at_most: int) -> int:
    """For reading forward. Like `page`, it ends early if its messages are large, but it has at least one."""
    candidates = Message.objects.filter(conversation=conversation, position__gte=start, position__lt=start + at_most)
    total = 0
    for position, size in candidates.order_by("position").values_list("position", Length("parts")):
        total += size
        if total > PAGE_CHARACTERS:
            return max(position or 0, start + 1)
    return start + at_most


def shape(row: Any) -> ChatMessage:
    if row.role != "assistant":
        return _shape(row, row.parts, row.turn__uuid)
    streaming = row.status == "streaming"
    return _shape(
        row,
        row.turn__draft if streaming else row.parts,
        row.turn__uuid,
        error=_error(row) if row.turn__error_code else None,
        cut_short=row.turn__cut_short or None,
        continues=row.turn__trigger in (Turn.Trigger.CONTINUATION, Turn.Trigger.RESUME),
        activity=(streaming and row.turn__activity) or None,
        summarised_through=row.turn__summarised_through,
        left_out=row.turn__left_out,
        feedback=Feedback(rating=row.rating, comment=row.rating_comment) if row.rating else None,
    )


def prompt_shape(prompt: Message) -> ChatMessage:
    return _shape(prompt, prompt.parts, prompt.turn.uuid if prompt.turn else None)


def _error(row: Any) -> TurnError:
    return TurnError(
        status=row.turn__error_code,
        message=row.turn__error_message,
        reason=row.turn__error_reason or "error",
        retry_at=row.turn__retry_at,
    )


def _shape(
    row: Any, parts: list[Any], workflow_id: UUID | None, error: TurnError | None = None, **more: Any
) -> ChatMessage:
    return ChatMessage(
        id=row.id,
        role=row.role,
        status=row.status,
        parts=[with_urls(with_joined(part)) for part in parts],
        created_at=row.created_at,
        workflow_id=workflow_id,
        client_id=row.client_id or None,
        position=row.position,
        versions=row.siblings,
        error=error,
        scheduled=row.scheduled,
        **more,
    )


def job_info(job: Job) -> JobInfo:
    fields = ("type", "name", "state", "attempts", "approved", "input", "output", "input_tokens", "output_tokens")
    return JobInfo(
        job_id=job.uuid,
        workflow_id=job.turn.uuid,
        failure=job.failure or None,
        started_at=job.started_at,
        ended_at=job.ended_at,
        **{name: getattr(job, name) for name in fields},
    )
