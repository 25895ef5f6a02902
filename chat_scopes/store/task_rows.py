"""Reads and moves scheduled tasks. A write takes effect only if the task's due time is still the one that was read."""

from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from chat_scopes.models import Conversation, Message, Task, Turn
from chat_scopes.values.errors import denied
from chat_scopes.values.shapes import WAITING, TaskRun


def of(owner: Any) -> QuerySet[Task]:
    return Task.objects.filter(owner_id=owner.pk).select_related("conversation")


def get(owner: Any, task_id: UUID | str) -> Task:
    """Raises `Refused` unless this user has such a task."""
    try:
        task = of(owner).get(uuid=task_id)
    except (Task.DoesNotExist, ValidationError):
        raise denied() from None
    task.owner = owner
    return task


def reread(task: Task) -> Task:
    current = Task.objects.filter(pk=task.pk).first()
    if current is None:
        raise denied()
    current.conversation, current.owner = task.conversation, task.owner
    return current


def move(task: Task, due_at: int | None, **fields: Any) -> bool:
    """Set the next due time. Of several processes that found the task due, this is true for only one."""
    return bool(Task.objects.filter(pk=task.pk, due_at=task.due_at).update(due_at=due_at, **fields))


def pause(task: Task, reason: str) -> None:
    move(task, None, paused=True, pause_reason=reason)


def runs(task: Task) -> QuerySet[Message]:
    """The prompts that the task has sent, for `run_shape`."""
    return task.messages.select_related("turn").defer("turn__history")


def pending_run(task: Task) -> int | None:
    """The key of a turn that waits for a runner, and would answer nothing but this task's prompt."""
    pending = Turn.objects.filter(live_for=task.conversation_id, status=Turn.Status.PENDING)
    prompts = list(Message.objects.filter(turn__in=pending, role="user").values_list("turn_id", "task_id"))
    return prompts[0][0] if {task_id for _, task_id in prompts} == {task.pk} else None


def run_shape(prompt: Message) -> TaskRun:
    """A run whose turn was carried on by others has the status of the last."""
    turn = prompt.turn
    if turn and turn.status in (Turn.Status.INTERRUPTED, *WAITING):
        turn = Turn.objects.filter(conversation_id=turn.conversation_id, origin_id=turn.pk).last() or turn
    status = "queued" if turn is None else "running" if turn.status == Turn.Status.PENDING else turn.status
    status = "stopped" if prompt.is_note else status  # It was skipped.
    workflow_id = turn.uuid if turn else None
    return TaskRun(message_id=prompt.pk, workflow_id=workflow_id, status=status, created_at=prompt.created_at)


def last_time_zone(conversation: Conversation) -> str | None:
    """The time zone of its reader's last prompt on the current branch."""
    prompts = conversation.messages.filter(author=conversation.reader.user_id, position__isnull=False)
    return prompts.order_by("-position").values_list("time_zone", flat=True).first()
