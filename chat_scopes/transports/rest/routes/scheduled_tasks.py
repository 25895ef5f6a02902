"""Scheduled tasks."""

from typing import Any
from uuid import UUID

from pydantic import StrictBool, StrictInt

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import schedules
from chat_scopes.transports.rest.operations import CONVERSATION, Operations, Paging, Started
from chat_scopes.values.shapes import OwnTask, Page, SchedulePreview, Shape, TaskInfo, TaskRun

operations = Operations()
route = operations.route

TASK = "tasks/<uuid:task_id>/"


class TaskChanges(Shape):
    prompt: str | None = None
    time_zone: str | None = None
    cron: str | None = None
    run_at: StrictInt | str | None = None
    paused: StrictBool | None = None
    revision: str | None = None


class ScheduleQuery(Shape):
    cron: str | None = None
    run_at: str | None = None
    time_zone: str | None = None


@route("GET", CONVERSATION + "tasks/")
def list_tasks(user: CheckedUser, conversation_id: UUID, query: Paging) -> Page[TaskInfo]:
    """The conversation's scheduled tasks, newest first."""
    return schedules.list_tasks(user, conversation_id, before=query.before)


@route("GET", CONVERSATION + "schedule/")
def preview_schedule(user: CheckedUser, conversation_id: UUID, query: ScheduleQuery) -> SchedulePreview:
    """A schedule in words, with its zone and next runs. Nothing is stored."""
    return schedules.preview(user, conversation_id, query.cron, query.run_at, query.time_zone)


@route("GET", "tasks/")
def list_own_tasks(user: CheckedUser, query: Paging) -> Page[OwnTask]:
    """The scheduled tasks of all the user's conversations, newest first."""
    return schedules.list_own_tasks(user, before=query.before)


@route("GET", TASK)
def get_task(user: CheckedUser, task_id: UUID) -> TaskInfo:
    """One scheduled task."""
    return schedules.get_task(user, task_id)


@route("PATCH", TASK)
def update_task(user: CheckedUser, task_id: UUID, body: TaskChanges) -> TaskInfo:
    """Change, pause or resume a task. A `cron` replaces a `runAt`, and the reverse."""
    changes: dict[str, Any] = body.model_dump(by_alias=False, exclude_none=True)
    return schedules.update_task(user, task_id, **changes)


@route("DELETE", TASK, 204)
def delete_task(user: CheckedUser, task_id: UUID) -> None:
    """Delete a task."""
    schedules.delete_task(user, task_id)


@route("POST", TASK + "run/", 202)
def run_task(user: CheckedUser, task_id: UUID) -> Started:
    """Run a task now. 409 while its last run is under way, or a call waits for the user."""
    return Started(workflow_id=schedules.run_task(user, task_id))


@route("GET", TASK + "runs/")
def list_task_runs(user: CheckedUser, task_id: UUID, query: Paging) -> Page[TaskRun]:
    """A task's past runs, newest first."""
    return schedules.task_runs(user, task_id, before=query.before)
