"""`query_data` and `change_data`, in a form that every kind of agent can use."""

from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async
from pydantic import TypeAdapter

from chat_scopes.conf import TableSettings, conf
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import batches
from chat_scopes.data.reading.description import describe_tables
from chat_scopes.data.reading.query import DESCRIBE, run_query
from chat_scopes.data.reading.results import bounded_table
from chat_scopes.policy import users
from chat_scopes.rendering.result_charts import NotChartable, chart_of
from chat_scopes.values import context_window
from chat_scopes.values.context import (
    CHANGE_TOOL,
    QUERY_TOOL,
    ApprovalRequest,
    Decision,
    ToolCall,
    ToolResult,
    TurnContext,
)
from chat_scopes.values.errors import Refused
from chat_scopes.values.query_results import ResultTable
from chat_scopes.values.row_changes import RowChange

MAX_ROWS = 100
MAX_CHARTED_ROWS = 400  # Enough for each day of a year.
MAX_CHARACTERS = 12_000
NOTE_CHARACTERS = 300  # Room for a note on the chart.

QUERY = {
    "name": QUERY_TOOL,
    "description": (
        "Read the site's data with one SQL SELECT. The user sees the result as a table, so do not repeat its rows. "
        "Select a row's id too, which links to it. If you have not been told the tables, send DESCRIBE alone."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "sql": {"type": "string"},
            "chart": {
                "type": "string",
                "enum": ["bar", "line"],
                "description": "Also show a chart. Select the label or date first, and then the numbers.",
            },
        },
        "required": ["sql"],
    },
}
CHANGE = {
    "name": CHANGE_TOOL,
    "description": (
        "Change, add or delete rows of the site's data. Put all changes in one call. The user is shown them and asked "
        "to approve, so do not ask first. They are saved together or not at all."
    ),
    "parameters": {
        "type": "object",
        "properties": {"changes": {"type": "array", "items": TypeAdapter(RowChange).json_schema()}},
        "required": ["changes"],
    },
}


@dataclass(frozen=True)
class DataTools:
    """The tools of one kind's `DATA`. They act as the user of the turn that they are given."""

    kind: str

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `parameters`, which are a JSON Schema."""
        return [QUERY, CHANGE] if batches.may_change(self._declared) else [QUERY]

    async def instructions(self, context: TurnContext) -> str:
        """What to tell the model about the tables."""
        return await sync_to_async(self._describe)(context)

    async def run(self, context: TurnContext, call: ToolCall | Decision) -> ToolResult | ApprovalRequest:
        """Run a call, or one that was approved. A refusal is a failed result, whose output is for the model."""
        try:
            return await sync_to_async(self._run)(context, call)
        except Refused as refusal:
            return ToolResult(id=call.id, output=refusal.message, failed=True)

    def for_langgraph(self) -> list[Any]:
        """The same as LangChain tools. `change_data` interrupts the graph for its approval."""
        from chat_scopes.backends.langgraph.given_tools import as_langchain_tools

        return as_langchain_tools(self)

    @property
    def _declared(self) -> dict[str, TableSettings]:
        return conf().SCOPES[self.kind].DATA

    def _catalog(self, context: TurnContext) -> Catalog:
        if context.kind != self.kind:
            raise ValueError(f"These are the tools of the kind {self.kind!r}, not of {context.kind!r}.")
        return Catalog(users.read(context.user.pk).user, self._declared)

    def _describe(self, context: TurnContext) -> str:
        catalog = self._catalog(context)
        tables = describe_tables(catalog, scope=context.scope, time_zone=context.time_zone)
        return f"{tables}\n\n{batches.describe_changes(catalog)}".strip()

    def _run(self, context: TurnContext, call: ToolCall | Decision) -> ToolResult | ApprovalRequest:
        arguments = call.input if isinstance(call.input, dict) else {}
        if call.name == QUERY_TOOL:
            return ToolResult(id=call.id, output=self._query(context, arguments.get("sql"), arguments.get("chart")))
        if call.name != CHANGE_TOOL:
            raise Refused("invalid_message", f"There is no tool {call.name}.")
        changes = arguments.get("changes")
        if batches.is_approved(context, changes):
            return ToolResult(id=call.id, output=batches.apply(context, changes))
        return ApprovalRequest(id=call.id, name=call.name, input=arguments, metadata=batches.propose(context, changes))

    def _query(self, context: TurnContext, sql: Any, chart: Any) -> ResultTable | str:
        if not isinstance(sql, str):
            raise Refused("invalid_message", "Give one SELECT, as the string `sql`.")
        if sql.strip(" \n;").upper() == "DESCRIBE":
            return self._describe(context)
        catalog = self._catalog(context)
        rows = min(MAX_CHARTED_ROWS if chart else MAX_ROWS, conf().MAX_QUERY_ROWS)
        result = run_query(catalog, sql, time_zone=context.time_zone, max_rows=rows)
        if DESCRIBE.fullmatch(sql):  # As text, which the user is not shown as a table.
            return "\n\n".join(definition for _name, definition in result.rows)
        # A larger result would be cut as plain text on its way to the model or the user, and be a table no longer.
        characters = min(MAX_CHARACTERS, conf().MAX_TOOL_CHARACTERS, context_window.current().tokens // 3)
        table = bounded_table(catalog, result, max(characters - NOTE_CHARACTERS, 0))
        if chart:
            try:
                chart_of(table, chart)
            except NotChartable as problem:
                table["notes"] = [*table.get("notes", []), f"No chart is shown. {problem}"]
        return table
