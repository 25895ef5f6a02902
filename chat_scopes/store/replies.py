"""Reads a reply: the answers to one prompt. There are several after an approval, a question or a crash."""

from dataclasses import dataclass
from itertools import groupby
from uuid import UUID

from django.db.models import Q

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.store import branches, changes, transcript, turns
from chat_scopes.store.changes import Cursor
from chat_scopes.values.shapes import ChatMessage


@dataclass(frozen=True, kw_only=True)
class Reply:
    conversation: Conversation
    # The turn that took the prompt or retried it. There is none while the prompt is queued.
    origin_id: int | None
    prompt_id: int | None
    answers: list[ChatMessage]
    # From where a subscription sees the rest of the reply. None if no more is coming.
    cursor: Cursor | None


def to_prompt(conversation: Conversation, prompt_id: int) -> Reply:
    return _read(conversation, None, prompt_id)


def of_turn(conversation: Conversation, workflow_id: UUID) -> Reply:
    """The reply that this turn wrote a part of."""
    turn = Turn.objects.filter(conversation=conversation, uuid=workflow_id).only("origin_id").first()
    return _read(conversation, (turn.origin_id or turn.pk) if turn else None, None)


def reread(reply: Reply) -> Reply:
    return _read(reply.conversation, reply.origin_id, reply.prompt_id)


def branch(conversation: Conversation) -> list[list[ChatMessage]]:
    """The whole current branch: each prompt in a list of its own, and each reply's answers together."""
    rows = transcript.messages(conversation.pk).filter(position__gte=0).order_by("position")
    runs = groupby(map(transcript.shape, rows), lambda message: message.role == "user" and message.id)
    return [list(messages) for _prompt_id, messages in runs]


def _read(conversation: Conversation, origin_id: int | None, prompt_id: int | None) -> Reply:
    # The cursor is read first, so that a subscription sees whatever changes during the other reads.
    now = Conversation.objects.filter(pk=conversation.pk).first()
    live = turns.live(now) if now else None
    queued = False
    if origin_id is None and (prompt := Message.objects.defer("parts", "text").filter(pk=prompt_id or 0).first()):
        origin_id = _origin_of(conversation, prompt)
        queued = origin_id is None and prompt.position is not None
    of_reply = Q(turn_id=origin_id) | Q(turn__origin_id=origin_id)
    rows = transcript.messages(conversation.pk).filter(of_reply, role="assistant").order_by("pk") if origin_id else ()
    answers = [transcript.shape(row) for row in rows]
    goes_on = (queued and live) or any(answer.status == "streaming" for answer in answers)
    cursor = changes.cursor_before(now, live, now.version) if now and goes_on else None
    return Reply(conversation=conversation, origin_id=origin_id, prompt_id=prompt_id, answers=answers, cursor=cursor)


def _origin_of(conversation: Conversation, prompt: Message) -> int | None:
    """On the current branch, the turn of the next answer, which may be a retry. Elsewhere, the one that took it."""
    if prompt.position is None:
        return prompt.turn_id
    return branches.since(conversation, prompt.position).filter(role="assistant").values_list("turn", flat=True).first()
