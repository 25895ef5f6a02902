"""What the names in one SELECT stand for. A name that stands for nothing is refused."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from chat_scopes.data.reading.dialects import bad_query
from chat_scopes.data.tables import Column, Link, Table

MAX_LISTED = 60


@dataclass(eq=False)
class Reading:
    """One mention of a declared table, and what the query needs of it."""

    relation: Table | Link
    used: dict[str, Column] = field(default_factory=dict)  # By our name for each.
    keys: list[tuple[Column, str]] = field(default_factory=list)  # Each is a column, and the SQL of a list of values.


@dataclass(frozen=True)
class Value:
    """A column that a table or a SELECT gives."""

    name: str  # As the model knows it.
    sql: str
    size: int = 1  # Of its expression, once the database has put each subquery's expressions in place of their names.
    type: str | None = None  # As a column's, where it is known.
    column: Column | None = None  # The declared column whose values it holds unchanged.
    reading: Reading | None = None  # Set if it comes straight from a declared table.
    steps: int = 1  # Like `size`, but only the number of nodes.


@dataclass
class Namespace:
    outer: "Namespace | None" = None
    ctes: dict[str, tuple[str, list[Value], int]] = field(default_factory=dict)  # Our name, the columns and the size.
    tables: dict[str, list[Value]] = field(default_factory=dict)
    unqualified: list[Value] = field(default_factory=list)  # In the order of `*`. A column of USING is here once.
    windows: dict[str, str] = field(default_factory=dict)
    # The SELECT's results, once they are written: each as its expression, and under our name for it.
    results: list[tuple[Value, Value]] = field(default_factory=list)

    def outwards(self) -> Iterator["Namespace"]:
        yield self
        if self.outer:
            yield from self.outer.outwards()

    def add(self, table: str, values: list[Value]) -> None:
        if table.lower() in self.tables:
            raise bad_query(f"{table} is in FROM twice. Give each its own alias.")
        self.tables[table.lower()] = values
        self.unqualified = [*self.unqualified, *values]

    def table(self, name: str) -> list[Value]:
        for space in self.outwards():
            if name.lower() in space.tables:
                return space.tables[name.lower()]
        known = [table for space in self.outwards() for table in space.tables]
        raise bad_query(f"{name} is not a table or alias in this FROM. Join it first. {choices(name, known)}")

    def column(self, table: str, name: str, tables_with: Callable[[str], list[str]]) -> Value:
        if found := named(self.table(table), name) if table else self._unqualified(name):
            return found
        known = self.table(table) if table else [value for space in self.outwards() for value in space.unqualified]
        problem = f"{table} has no column {name}." if table else f"There is no column {name} in this FROM."
        if others := tables_with(name):
            raise bad_query(f"{problem} It is in {', '.join(others[:MAX_LISTED])}. Take it from there, with a join.")
        raise bad_query(f"{problem} {choices(name, (value.name for value in known))} Text goes in single quotes.")

    def _unqualified(self, name: str) -> Value | None:
        for space in self.outwards():
            if found := named(space.unqualified, name) or named((each for each, _ in space.results), name):
                return found
            # In PostgreSQL, the alias of a function in FROM also names its one column.
            if len(values := space.tables.get(name.lower(), [])) == 1 and not values[0].column:
                return values[0]
        return None


def named(values: Iterable[Value], name: str) -> Value | None:
    found = {value.sql: value for value in values if value.name.lower() == name.lower()}
    if len(found) > 1:
        raise bad_query(f"{name} could be one of several columns. Put its table's alias before it, or rename one.")
    return next(iter(found.values()), None)


def choices(name: str, known: Iterable[str]) -> str:
    """Sentences that help to mend a wrong name."""
    names = list(dict.fromkeys(known))
    close = get_close_matches(name.lower(), names, 1)
    listed = ", ".join(names[:MAX_LISTED]) + (" and others" if len(names) > MAX_LISTED else "")
    return (f"Did you mean {close[0]}? " if close else "") + (f"Choose from: {listed}." if names else "There is none.")
