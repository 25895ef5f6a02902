"""The whole result of a call of `query_data`, as CSV."""

from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading.query import run_query
from chat_scopes.data.reading.results import whole_table
from chat_scopes.models import Job
from chat_scopes.policy import scopes, users
from chat_scopes.rendering.result_cells import as_number, choice_labels
from chat_scopes.rendering.spreadsheets import as_csv
from chat_scopes.runtime import tool_view
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.result_tables import QUERY_TOOL, ResultTable, table_in

MAX_ROWS = 100_000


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
    result = run_query(catalog, arguments["sql"], time_zone=zone, max_rows=MAX_ROWS, now=call.ended_at)
    context = TurnContext(
        user=reader.user,
        scope=scope,
        kind=conversation.kind,
        conversation_id=conversation.uuid,
        workflow_id=call.turn.uuid,
        prompt="",
        time_zone=zone,
    )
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
