"""What clients see of a tool call: its input and output after the host's `TOOL_VIEW`, cut to size."""

import logging
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.models import Job
from chat_scopes.policy.hooks import await_hook, hook
from chat_scopes.policy.scopes import get_kind
from chat_scopes.values.context import QUERY_TOOL, TurnContext
from chat_scopes.values.text import as_text, jsonable
from chat_scopes.values.tracebacks import for_log

logger = logging.getLogger("chat_scopes")


async def apply(context: TurnContext, job: Job, arguments: Any, output: Any, *, whole_input: bool = False) -> None:
    """Set the job's `input`, `output` and `truncated`, and keep what a query's download needs."""
    if job.name == QUERY_TOOL and job.query is None:
        job.query = {"arguments": jsonable(arguments), "time_zone": context.time_zone}
    shown_input, shown_output = await viewed(context, job, jsonable(arguments), jsonable(output))
    job.output = _cut(shown_output)
    job.truncated = job.output is not shown_output
    if not job.approved:  # An approved call keeps the input that its owner saw.
        job.input = shown_input if whole_input else _cut(shown_input)
        job.truncated |= job.input is not shown_input


async def viewed(context: TurnContext, job: Job, arguments: Any, output: Any) -> tuple[Any, Any]:
    view = hook(get_kind(context.kind).settings.TOOL_VIEW)
    if view is None:
        return arguments, output
    try:
        shown_input, shown_output = jsonable(
            await await_hook(view, context, job.name, arguments, output) or (None, None)
        )
    except Exception as error:
        logger.error("TOOL_VIEW failed, so the call is hidden: job_id=%s\n%s", job.uuid, for_log(error))
        return None, None
    return shown_input, shown_output


def _cut(value: Any) -> Any:
    text, limit = as_text(value), conf().MAX_TOOL_CHARACTERS
    return value if len(text) <= limit else text[:limit]
