"""Tools that a host may give its agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from django.utils import timezone
from pydantic import Field
from pydantic.alias_generators import to_snake
from pydantic_ai import CallDeferred, FunctionToolset, ModelRetry, RunContext, ToolFailed

from chat_scopes.backends.base import Verdict
from chat_scopes.conf import conf
from chat_scopes.data.agent_tools import DataTools
from chat_scopes.runtime.handing_over import HandOverTool
from chat_scopes.service import schedules
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import TaskInfo

__all__ = ["ask_approval", "ask_toolset", "data_tools", "hand_over_tool", "task_toolset"]

# Providers cache a prompt by its start, so nothing that varies, such as the time, goes in instructions or tools.
INSTRUCTIONS = "Call `scheduling_clock` for today's date before you schedule a task for a time such as 'tomorrow'."


def data_tools(kind: str) -> DataTools:
    """`query_data` and `change_data` for a generator or a graph. A Pydantic AI agent has them already."""
    if kind not in conf().SCOPES or not conf().SCOPES[kind].DATA:
        raise LookupError(f"SCOPES has no kind {kind!r} with DATA.")
    return DataTools(kind)


def hand_over_tool() -> HandOverTool:
    """`hand_over` for a generator or a graph, to be used as `data_tools` is. A Pydantic AI agent has it already."""
    return HandOverTool()


def ask_approval(metadata: dict[str, Any] | None = None) -> Verdict:
    """Interrupt a graph's tool for an approval, with `metadata` for its card.

    The tool then runs again from its start. The verdict has the metadata of the first run, which the user saw.
    """
    from chat_scopes.backends.langgraph import interrupts  # It needs LangGraph, which is in an extra.

    return interrupts.ask_approval(metadata)


def ask_toolset() -> FunctionToolset[Any]:
    """Lets the agent ask the user a question. The turn ends, and the answer starts the next one."""
    return FunctionToolset([ask_user], max_retries=3)


async def ask_user(
    question: str, options: list[Annotated[str, Field(coerce_numbers_to_str=True)]] | None = None
) -> str:
    """Ask the user a question and wait for the answer. Use it when you cannot go on without their choice.

    Args:
        question: One short question, in plain text. The user sees it, so do not write it in your reply as well.
        options: A few short answers, shown as buttons. The user can always write another, so leave out "Other".
    """
    if not question.strip():
        raise ModelRetry("question: It cannot be blank.")
    raise CallDeferred({"question": question, "options": options}, kind="question")


def task_toolset(*, requires_approval: bool = True) -> FunctionToolset[TurnContext]:
    """Lets the agent create, list and cancel the scheduled tasks of the conversation that it runs in."""
    toolset: FunctionToolset[TurnContext] = FunctionToolset(instructions=INSTRUCTIONS)
    toolset.add_function(schedule_task, requires_approval=requires_approval, args_validator=_check, retries=3)
    toolset.add_function(scheduling_clock)
    toolset.add_function(list_tasks)
    toolset.add_function(cancel_task)
    return toolset


def schedule_task(
    ctx: RunContext[TurnContext],
    prompt: str,
    cron: str | None = None,
    run_at: str | None = None,
    time_zone: str | None = None,
) -> dict[str, Any]:
    """Have a prompt sent to you in this conversation later, once or repeatedly. Show the user the result's link.

    Args:
        prompt: What you are to do at each run.
        cron: For a repeating task, five cron fields, such as `0 9 * * 1-5` for weekdays at 9.
        run_at: For a single run, an ISO date and time, such as `2030-01-31T09:00`.
        time_zone: An IANA name, such as `Europe/Paris`. Leave it out for the user's own zone.
    """
    with _told_to_the_model():
        context, zone = ctx.deps, time_zone or _user_zone(ctx.deps)
        task = schedules.create_task(
            context.user, context.conversation_id, prompt, cron=cron, run_at=run_at, time_zone=zone
        )
    return _summary(task)


def scheduling_clock(ctx: RunContext[TurnContext]) -> dict[str, str]:
    """The user's time zone, and the date and time there now."""
    zone = ZoneInfo(ctx.deps.time_zone) if ctx.deps.time_zone else timezone.get_current_timezone()
    now = datetime.now(zone)
    return {"now": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}", "timeZone": _user_zone(ctx.deps)}


def list_tasks(ctx: RunContext[TurnContext]) -> list[dict[str, Any]]:
    """List this conversation's scheduled tasks."""
    found = schedules.list_tasks(ctx.deps.user, ctx.deps.conversation_id).results
    return [{**_summary(task), "prompt": task.prompt, "paused": task.paused} for task in found]


def cancel_task(ctx: RunContext[TurnContext], task_id: str) -> str:
    """Delete one of this conversation's scheduled tasks."""
    with _told_to_the_model():
        if schedules.get_task(ctx.deps.user, task_id).conversation_id != ctx.deps.conversation_id:
            raise ToolFailed("That task belongs to another conversation.")
        schedules.delete_task(ctx.deps.user, task_id)
    return "The task is cancelled."


def _check(
    ctx: RunContext[TurnContext],
    prompt: str,
    cron: str | None = None,
    run_at: str | None = None,
    time_zone: str | None = None,
) -> None:
    """Runs ahead of the approval, so that nobody is asked to approve what cannot work."""
    if ctx.deps.scheduled:
        raise ToolFailed("A scheduled run cannot create tasks.")
    with _told_to_the_model():
        schedules.parse_schedule(time_zone or _user_zone(ctx.deps), cron, run_at)


def _user_zone(context: TurnContext) -> str:
    return context.time_zone or timezone.get_current_timezone_name()


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.field:
            raise ModelRetry(f"{to_snake(refusal.field)}: {refusal.message}") from None
        raise ToolFailed(refusal.message) from None


def _summary(task: TaskInfo) -> dict[str, Any]:
    runs = [datetime.fromtimestamp(due // 1000, ZoneInfo(task.time_zone)).isoformat() for due in task.next_runs]
    return {
        "id": str(task.id),
        "link": f"/tasks/{task.id}",
        "schedule": task.schedule,
        "nextRun": next(iter(runs), None),
    }
