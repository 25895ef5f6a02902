"""A query's result: in Python for the host, and as the JSON table that the model reads and the user sees."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict


@dataclass(frozen=True)
class Origin:
    """The declared column whose values a result's column holds unchanged."""

    table: str  # A key of `DATA`.
    field: str  # An entry of its `FIELDS`, or the name of its primary key.


@dataclass(frozen=True, kw_only=True)
class QueryResult:
    """`more` says that rows were left out. `origins` has one entry for each column, and None for a computed one."""

    columns: list[str]
    rows: list[list[Any]]
    more: bool
    origins: list[Origin | None]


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
