"""What a user does with the site's data outside a turn: query it, download a result, and undo a change."""

from contextvars import copy_context
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import batches
from chat_scopes.data.reading.query import run_query
from chat_scopes.data.reading.results import whole_table
from chat_scopes.models import Conversation, Job
from chat_scopes.policy import scopes, users
from chat_scopes.rendering.result_cells import as_number, choice_labels
from chat_scopes.rendering.spreadsheets import as_csv
from chat_scopes.runtime import tool_view
from chat_scopes.runtime.turn_wrapper import wrapped
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.values.context import QUERY_TOOL, TurnContext
from chat_scopes.values.errors import Refused, denied, forbidden
from chat_scopes.values.query_results import QueryResult, ResultTable, table_in

MAX_DOWNLOADED_ROWS = 100_000


def query(user: Any, sql: str, *, kind: str, scope: Model | None = None, time_zone: str | None = None) -> QueryResult:
    """Run one SELECT over the kind's `DATA`. The user must reach `scope`, or without it, any scope of the kind."""
    user, wired = users.actor(user), scopes.get_kind(kind)
    if scope is None and isinstance(wired, scopes.ModelKind):
        if not wired.accessible(user).exists():
            raise denied("ACCESS gives this user no object")
    else:
        scopes.kind_of(scope, kind).reach(user, scopes.key_of(scope))
    return run_query(Catalog(user, wired.settings.DATA), sql, time_zone=time_zone)


def download(user: Any, conversation_id: ConversationId, tool_call_id: UUID) -> tuple[str, str]:
    """The file's name and text. The query is run again, so that it has only what its author may see now.

    It keeps the call's zone and clock, so that "today" is the day that the table showed.
    """
    reader = users.checked(user)
    conversation = access.find(reader, conversation_id)
    scope = scopes.reach(reader.user, conversation.kind, conversation.scope_key)
    calls = Job.objects.filter(conversation=conversation, turn__actor=reader.user, name=QUERY_TOOL, state="done")
    call = calls.filter(uuid=tool_call_id).select_related("turn").defer("turn__history", "turn__draft").first()
    arguments = call.query["arguments"] if call and call.query else None
    if call is None or not isinstance(arguments, dict) or not isinstance(arguments.get("sql"), str):
        raise denied("the user has no such query")
    zone = call.query["time_zone"]
    catalog = Catalog(reader.user, scopes.get_kind(conversation.kind).settings.DATA)
    result = run_query(catalog, arguments["sql"], time_zone=zone, max_rows=MAX_DOWNLOADED_ROWS, now=call.ended_at)
    context = _context_of(call, conversation, reader.user, scope, zone)
    _input, viewed = async_to_sync(tool_view.viewed)(context, call, arguments, whole_table(catalog, result))
    if (table := table_in(viewed)) is None:
        raise Refused("conflict", _("This result cannot be downloaded."))
    name = f"result-first-{len(table['rows'])}-rows.csv" if table["more"] else "result.csv"
    return name, _csv(table)


def _csv(table: ResultTable) -> str:
    """Choices have their labels, as on the screen. Numbers and times are in the forms that programs read."""
    columns = [(column["type"], choice_labels(column)) for column in table["columns"]]

    def cell(value: Any, column: tuple[str, dict[str, str]]) -> Any:
        column_type, labels = column
        if column_type == "key" and value is not None:
            return str(value)  # As a number, a long one would lose digits in a spreadsheet.
        number = as_number(value) if column_type == "number" else None
        return labels.get(str(value), value) if number is None else number

    return as_csv([[column["name"] for column in table["columns"]], *(map(cell, r, columns) for r in table["rows"])])


def undo(user: Any, conversation_id: ConversationId, tool_call_id: UUID | str) -> None:
    """Take back all of a call's changes or none. Only its author may, and only while they may make such changes."""
    author = users.checked(user)
    conversation = access.joined(author, conversation_id, role="writer")
    scope = scopes.reach(author.user, conversation.kind, conversation.scope_key)
    calls = Job.objects.filter(conversation=conversation, type="tool")
    try:
        job = calls.select_related("turn").defer("turn__history").get(uuid=str(tool_call_id))
    except (ValidationError, Job.DoesNotExist):
        raise denied("there is no such call") from None
    if job.turn.actor_id != author.user.pk:
        raise forbidden("only the call's author undoes it")
    if job.approvers is not None or scopes.get_kind(conversation.kind).settings.approvers_of(job.name):
        raise Refused("conflict", _("Such changes need approval. Ask the agent to change the data back."))
    context = _context_of(job, conversation, author.user, scope, job.batch and job.batch["time_zone"])
    # In a copy, since asgiref would hand the wrapper's context variables on to our caller.
    copy_context().run(async_to_sync(_undo_as_in_a_turn), context, job)


async def _undo_as_in_a_turn(context: TurnContext, job: Job) -> None:
    """`TURN_WRAPPER` may be asynchronous. The undo itself runs on the caller's thread and connection."""
    async with wrapped(context):
        await sync_to_async(batches.undo)(context, job)


def _context_of(call: Job, conversation: Conversation, user: Any, scope: Any, time_zone: str | None) -> TurnContext:
    """For the host's hooks: the turn in which a finished call ran."""
    return TurnContext(
        user=user,
        scope=scope,
        kind=conversation.kind,
        conversation_id=conversation.uuid,
        workflow_id=call.turn.uuid,
        prompt="",
        time_zone=time_zone,
    )
