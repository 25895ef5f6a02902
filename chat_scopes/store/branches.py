"""The tree of messages and its current branch. Each function takes a locked conversation."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from chat_scopes.models import Conversation, Message


def since(conversation: Conversation, position: int) -> QuerySet[Message]:
    return Message.objects.filter(conversation=conversation, position__gte=position).order_by("position")


def queued(conversation: Conversation) -> QuerySet[Message]:
    """They are the end of the branch, but for notes among them."""
    start = 0 if conversation.may_have_notes else conversation.length - conversation.queued
    return since(conversation, start).filter(status="queued")


def taken(conversation: Conversation) -> QuerySet[Message]:
    """The branch without its notes and its queue."""
    return since(conversation, 0).filter(is_note=False).exclude(status="queued")


def last_taken_id(conversation: Conversation) -> int | None:
    """The last message that is neither queued nor a note. It is an answer, unless an edit has split a queue."""
    if conversation.queued or conversation.may_have_notes:
        return taken(conversation).values_list("pk", flat=True).last()
    return conversation.head_id


def has_others_since(conversation: Conversation, position: int, user_id: Any) -> bool:
    """Whether a message from this position on is someone else's, or an answer in their turn."""
    if not conversation.team_version:
        return False
    return since(conversation, position).exclude(author=user_id).exclude(turn__actor=user_id).exists()


def append(conversation: Conversation, **fields: Any) -> Message:
    message = Message.objects.create(
        conversation=conversation,
        parent_id=conversation.head_id,
        position=conversation.length,
        version=conversation.version,
        **fields,
    )
    _extend(conversation, message.pk, message.status)
    conversation.updated_at = timezone.now()
    return message


def cut(conversation: Conversation, position: int) -> None:
    """Shorten the current branch, so that the next message starts a new one."""
    leaving = since(conversation, position)
    conversation.head_id = leaving.values_list("parent_id", flat=True)[0]
    if conversation.queued:
        conversation.queued -= leaving.filter(status="queued").count()
    leaving.update(position=None, left_version=conversation.version)
    conversation.length = position
    conversation.epoch += 1


def link_siblings(conversation: Conversation, parent_id: int | None) -> None:
    siblings = Message.objects.filter(conversation=conversation, parent_id=parent_id)
    siblings.update(siblings=sorted(siblings.values_list("pk", flat=True)))


def select(conversation: Conversation, message_id: int, position: int) -> None:
    """Make this message current at its position, followed by the messages that last followed it."""
    cut(conversation, position)
    children = defaultdict(list)
    status = {}
    others = Message.objects.filter(conversation=conversation, position=None)
    for pk, parent_id, left_version, state in others.values_list("pk", "parent_id", "left_version", "status"):
        status[pk] = state
        children[parent_id].append((left_version, pk))
    path = [message_id]
    while following := children[path[-1]]:
        path.append(max(following)[1])
    moved = [Message(pk=pk, position=position + offset) for offset, pk in enumerate(path)]
    Message.objects.bulk_update(moved, ["position"], batch_size=200)
    for pk in path:
        _extend(conversation, pk, status[pk])


def position_of_version(message_id: int) -> int:
    """Where an answer of another branch would stand, given that its parent is on the current one."""
    parent_id = Message.objects.values_list("parent_id", flat=True).get(pk=message_id)
    return (Message.objects.values_list("position", flat=True).get(pk=parent_id or 0) or 0) + 1


@contextmanager
def ahead_of_queue(conversation: Conversation) -> Iterator[None]:
    """Let the block change the branch after its last taken message. Queued prompts and notes then follow its new end.

    So nothing comes between a prompt and its answers.
    """
    waiting = []
    if conversation.queued or conversation.may_have_notes:
        last = taken(conversation).values_list("position", flat=True).last()
        waiting = list(since(conversation, 0 if last is None else last + 1).values_list("pk", "status"))
    if waiting:
        cut(conversation, conversation.length - len(waiting))
    yield
    for pk, status in waiting:
        Message.objects.filter(pk=pk).update(parent_id=conversation.head_id, position=conversation.length)
        _extend(conversation, pk, status)


def _extend(conversation: Conversation, message_id: int, status: str) -> None:
    conversation.head_id = message_id
    conversation.length += 1
    conversation.queued += status == "queued"
