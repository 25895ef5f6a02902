"""What a query of the site's data gives."""

from dataclasses import dataclass
from typing import Any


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
