"""A query's result as JSON: the output of `query_data`, which the model reads and the user sees as a table."""

from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

QUERY_TOOL = "query_data"
CHANGE_TOOL = "change_data"
HAND_OVER_TOOL = "hand_over"

ColumnType = Literal["key", "number", "boolean", "date", "datetime", "time", "duration", "text"]


class ResultColumn(TypedDict):
    name: str
    type: ColumnType
    # A field with choices, as "app.Model.field". Its labels are looked up for each reader's language.
    choices: NotRequired[str]
    # The pages of the objects that this column's keys name, by key.
    links: NotRequired[dict[str, str]]


class ResultTable(TypedDict):
    """Decimals and all kinds of time are strings. `more` says that rows were left out. `notes` are for the model."""

    columns: list[ResultColumn]
    rows: list[list[Any]]
    more: bool
    notes: NotRequired[list[str]]


_adapter = TypeAdapter(ResultTable)


def table_in(output: Any) -> ResultTable | None:
    """None if a call's output is no table, as when `TOOL_VIEW` has hidden it."""
    try:
        table = _adapter.validate_python(output)
    except ValidationError:
        return None
    return table if all(len(row) == len(table["columns"]) for row in table["rows"]) else None
