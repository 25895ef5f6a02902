"""Reads a reply: the answers to one prompt. There are several after an approval, a question or a crash."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Length

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.store import branches, transcript, turns, updates
from chat_scopes.store.updates import Cursor
from chat_scopes.values.shapes import WAITING, ChatMessage

PAGE = 200


@dataclass(frozen=True, kw_only=True)
class Reply:
    conversation: Conversation
    # The turn that took the prompt or retried it. There is none while the prompt is queued.
    origin_id: int | None
    prompt_id: int | None
    answers: list[ChatMessage]
    # From where a subscription sees the rest of the reply. None if no more is coming.
    cursor: Cursor | None
    # If the prompt is queued behind an approval or a question: the status of the answer that asks it.
    held_by: str | None = None
    is_note: bool = False  # No turn will answer the prompt, as when it was sent while the agent was paused.


class Span(NamedTuple):
    """The positions of one page of the current branch, and its size. Without an `end`, it is the latest page."""

    start: int
    end: int | None
    messages: int
    characters: int


class History(NamedTuple):
    """Each prompt in a list of its own, and each reply's answers together. `before` is the cursor for earlier ones."""

    groups: list[list[ChatMessage]]
    before: str | None


def to_prompt(conversation: Conversation, prompt_id: int) -> Reply:
    return _read(conversation, None, prompt_id, prefer_current=True)


def of_turn(conversation: Conversation, workflow_id: UUID) -> Reply:
    """The reply that this turn wrote a part of."""
    turn = Turn.objects.filter(conversation=conversation, uuid=workflow_id).only("origin_id").first()
    return _read(conversation, (turn.origin_id or turn.pk) if turn else None, None)


def reread(reply: Reply) -> Reply:
    return _read(reply.conversation, reply.origin_id, reply.prompt_id)


def span(conversation: Conversation, before: int | None) -> Span:
    """Measure a page without reading it. It begins with a prompt, and has at least the last one that was answered."""
    rows = _between(Message.objects.filter(conversation=conversation), 0, before).order_by("-position")
    found, so_far = None, Span(0, before, 0, 0)
    for position, role, status, size in rows.values_list("position", "role", "status", Length("parts"))[:PAGE]:
        so_far = Span(position, before, so_far.messages + 1, so_far.characters + size)
        if found and so_far.characters > transcript.PAGE_CHARACTERS:
            break
        if role == "user" and status != "queued":
            found = so_far
    return found or so_far


def history(conversation: Conversation, page: Span) -> History:
    rows = _between(transcript.messages(conversation.pk), page.start, page.end).order_by("position")
    runs = groupby(transcript.shapes(rows, conversation.reader), lambda message: message.role == "user" and message.id)
    return History([list(messages) for _prompt_id, messages in runs], str(page.start) if page.start else None)


def _between(messages: Any, start: int, end: int | None) -> Any:
    return messages.filter(position__gte=start, **({} if end is None else {"position__lt": end}))


def _read(
    conversation: Conversation, origin_id: int | None, prompt_id: int | None, *, prefer_current: bool = False
) -> Reply:
    # The cursor is read first, so that a subscription sees whatever changes during the other reads.
    now = Conversation.objects.filter(pk=conversation.pk).first()
    live = turns.live(now) if now else None
    queued = is_note = False
    if origin_id is None and (prompt := Message.objects.defer("parts", "text").filter(pk=prompt_id or 0).first()):
        origin_id = None if prompt.is_note else _origin_of(conversation, prompt)
        queued = origin_id is None and prompt.position is not None and not prompt.is_note
        is_note = prompt.is_note and prompt.status == "complete"
    answers = _answers(conversation, origin_id, prefer_current) if origin_id else []
    goes_on = (queued and live) or any(answer.status == "streaming" for answer in answers)
    return Reply(
        conversation=conversation,
        origin_id=origin_id,
        prompt_id=prompt_id,
        answers=answers,
        cursor=updates.cursor_before(now, live, now.version) if now and goes_on else None,
        held_by=_waiting_status(now) if now and queued and not live else None,
        is_note=is_note,
    )


def _answers(conversation: Conversation, origin_id: int, prefer_current: bool) -> list[ChatMessage]:
    """A retry after a denial gives an answer a second version. Take the newest, or else the one that is current."""
    of_reply = Q(turn_id=origin_id) | Q(turn__origin_id=origin_id)
    rows = {row.id: row for row in transcript.messages(conversation.pk, "parent_id").filter(of_reply, role="assistant")}
    current = [key for key, row in rows.items() if prefer_current and row.position is not None]
    answers, key = [], max(current or rows, default=None)
    while row := rows.get(key):
        answers.append(row)
        key = row.parent_id
    return transcript.shapes(answers[::-1], conversation.reader)


def _waiting_status(conversation: Conversation) -> str | None:
    ahead = Message.objects.filter(conversation=conversation, pk=branches.last_taken_id(conversation) or 0)
    return ahead.filter(status__in=WAITING).values_list("status", flat=True).first()


def _origin_of(conversation: Conversation, prompt: Message) -> int | None:
    """On the current branch, the turn of the next answer, which may be a retry. Elsewhere, the one that took it."""
    if prompt.position is None:
        return prompt.turn_id
    return branches.since(conversation, prompt.position).filter(role="assistant").values_list("turn", flat=True).first()
