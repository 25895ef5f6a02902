"""Writes the SQL of a query's expressions.

Nothing of the model's text is copied: a name is replaced by ours, a keyword or a function's name comes from a list, a
number must match a pattern, and a text is quoted anew. Operators keep their order and brackets, so the database groups
them as it would in the model's text.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime

from sqlglot import exp

from chat_scopes.data.reading import dialects
from chat_scopes.data.reading.dialects import MARIADB, POSTGRESQL, SQLITE, Dialect, bad_query
from chat_scopes.data.reading.grammar import LOCAL_ALREADY, OPERATORS, Node, as_text
from chat_scopes.data.reading.names import Namespace, Value, choices, named
from chat_scopes.values.errors import Refused

# No database can be interrupted while it expands a query, or while it searches one text for another. So both are
# bounded beforehand, by a size that counts nodes and the characters of literals.
MAX_SIZE = 300_000
MAX_SEARCHED_SIZE = 2000

NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
CLOCK_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S", "timestamp": "%Y-%m-%d %H:%M:%S.%f"}
CLOCK_NODES: dict[type[Node], str] = {
    exp.CurrentDate: "current_date",
    exp.CurrentTime: "current_time",
    exp.CurrentTimestamp: "current_timestamp",
    exp.Localtime: "localtime",
    exp.Localtimestamp: "localtimestamp",
}
# PostgreSQL would read these as dates, by the server's zone.
DAY_WORDS = {"now", "today", "tomorrow", "yesterday"}
FRAME_WORDS = {"rows", "range", "groups", "unbounded", "preceding", "following", "current row"}
FRAME_EXCLUSIONS = {"current row", "group", "ties", "no others"}


class ExpressionWriter(ABC):
    def __init__(self, dialect: Dialect, now: datetime) -> None:
        self.dialect = dialect
        self.now = now
        self.size = 0

    @abstractmethod
    def subquery(self, node: Node, space: Namespace) -> str:
        """The SQL of a SELECT inside an expression, without brackets."""

    @abstractmethod
    def use(self, value: Value) -> str:
        """The SQL of a column that an expression mentions."""

    @abstractmethod
    def tables_with(self, column: str) -> list[str]:
        """The declared tables that have a column of this name."""

    def grow(self, size: int) -> None:
        self.size += size
        if self.size > MAX_SIZE:
            raise bad_query("The query is too complex. Split it into smaller ones.")

    def write(self, node: Node, space: Namespace) -> str:
        self.grow(1)
        if type(node) in OPERATORS[self.dialect.title]:
            return self._operation(node, space)
        if type(node) in CLOCK_NODES:
            return self._clock(self.dialect.clocks[CLOCK_NODES[type(node)]])

        def part(name: str, before: str = "") -> str:
            return f"{before}{self.write(node.args[name], space)}" if node.args.get(name) else ""

        match node:
            case exp.Column() if not node.is_star:
                return self.use(self.resolve(node, space))
            case exp.Literal() if not node.is_string and NUMBER.fullmatch(node.name):
                return node.name
            case exp.Literal(is_string=True) | exp.ByteString() | exp.RawString():
                return self._text(node, space)
            case exp.Null():
                return "NULL"
            case exp.Boolean():
                return "TRUE" if node.this else "FALSE"
            case exp.Paren():
                return f"({part('this')})"
            case exp.Neg() | exp.Pos():
                return part("this", "- " if isinstance(node, exp.Neg) else "+ ")
            case exp.Not():
                return f"(NOT ({part('this')}))"
            case exp.Tuple():
                return f"({self.write_all(node.expressions, space)})"
            case exp.Between():
                return f"{part('this')} BETWEEN {part('low')} AND {part('high')}"
            case exp.In():
                return f"{part('this')} IN {part('query') or f'({self.write_all(node.expressions, space)})'}"
            case exp.Case():
                branches = " ".join(self.write(branch, space) for branch in node.args["ifs"])
                return f"CASE{part('this', ' ')} {branches}{part('default', ' ELSE ')} END"
            case exp.If() if isinstance(node.parent, exp.Case):
                return f"WHEN {part('this')} THEN {part('true')}"
            case exp.Subquery() | exp.Select() | exp.SetOperation() if not node.alias:
                return f"({self.subquery(node, space)})"
            case exp.Exists() | exp.Any() | exp.All():
                operand = part("this")
                is_bracketed = isinstance(node.this, exp.Query | exp.Paren)
                return f"{node.key.upper()} {operand if is_bracketed else f'({operand})'}"
            case exp.Cast():
                return f"CAST({part('this')} AS {self._type(node.args['to'])})"
            case exp.Collate():
                return f"{part('this')} COLLATE {self.keyword(node.expression.name, {'binary', 'nocase', 'rtrim'})}"
            case exp.Interval():
                return self._interval(node, space)
            case exp.Array():
                return f"ARRAY[{self.write_all(node.expressions, space)}]"
            case exp.Bracket():
                return f"({part('this')})[{self.write_all(node.expressions, space)}]"
            case exp.JSONPath():
                return self._json_path(node)
            case exp.Anonymous():
                return self.call(node.name, node.expressions, space, self.dialect.functions)
            case exp.Concat():
                return self.call("concat", node.expressions, space, self.dialect.functions)
            case exp.GroupConcat():
                self.grow(MAX_SEARCHED_SIZE)
                return f"group_concat({part('this')}{part('separator', ' SEPARATOR ')})"
            case exp.Extract():
                return f"extract({self.keyword(node.name, dialects.UNITS)} FROM {part('expression')})"
            case exp.Substring():
                return f"substring({part('this')}, {part('start') or 1}{part('length', ', ')})"
            case exp.StrPosition():
                return f"position({self._searched(node.args['substr'], space)} IN {part('this')})"
            case exp.Trim():
                return self._trim(node, space)
            case exp.Distinct():
                return f"DISTINCT {self.write_all(node.expressions, space)}"
            case exp.Order():
                return f"{part('this')} ORDER BY {self.write_all(node.expressions, space)}"
            case exp.Ordered():
                return part("this") + self.direction(node)
            case exp.Filter():
                return f"{part('this')} FILTER (WHERE {self.write(node.expression.this, space)})"
            case exp.WithinGroup():
                return f"{part('this')} WITHIN GROUP ({part('expression')})"
            case exp.Window():
                definition = self.window(node, space)
                return (
                    f"{part('this')} OVER {definition if definition in space.windows.values() else f'({definition})'}"
                )
            case exp.Rollup() | exp.Cube() | exp.GroupingSets():
                keyword = "GROUPING SETS" if isinstance(node, exp.GroupingSets) else node.key.upper()
                return f"{keyword} ({self.write_all(node.expressions, space)})"
        raise self.misplaced(node)

    def write_all(self, nodes: Iterable[Node], space: Namespace) -> str:
        return ", ".join(self.write(node, space) for node in nodes)

    def misplaced(self, node: Node) -> Refused:
        return bad_query(f"This cannot stand where it does: {as_text(node, self.dialect)}. Write it another way.")

    def keyword(self, word: str, known: Collection[str]) -> str:
        if word.lower() not in known:
            raise bad_query(f"{word} is not available here. {choices(word, sorted(known))}")
        return word.lower().upper()

    def resolve(self, node: exp.Column, space: Namespace) -> Value:
        clause = node.find_ancestor(exp.Having, exp.Query)
        if isinstance(clause, exp.Having) and not node.table and not self._in_aggregate(node):
            # In `sum(price) AS price ... HAVING price > 5`, the total is meant.
            result = named((each for each, _ in space.results), node.name)
            source = named(space.unqualified, node.name)
            if result and (not source or any(map(self._is_aggregate, self._aliased(clause, node.name)))):
                # MariaDB knows no column in HAVING that is not among the results, so it gets the result's name.
                return dict(space.results)[result] if self.dialect is MARIADB else result
        return space.column(node.table, node.name, self.tables_with)

    def call(self, name: str, arguments: list[Node], space: Namespace, known: Collection[str]) -> str:
        name = name.lower()
        if name not in known:
            raise bad_query(
                f"The function {name} is not available here. {self.dialect.advice} "
                f"You can use: {', '.join(sorted(known)) or 'none'}."
            )
        if name in self.dialect.clocks:
            return self._clock(self.dialect.clocks[name])
        if name in dialects.GROWING:
            self.grow(MAX_SEARCHED_SIZE)
        is_sqlite_date = self.dialect is SQLITE and name in dialects.SQLITE_DATE_FUNCTIONS
        written = []
        for place, argument in enumerate(arguments):
            if name == "count" and isinstance(argument, exp.Star):
                written.append("*")
            elif name in ("timestampadd", "timestampdiff") and place == 0:
                written.append(self.keyword(argument.name, dialects.UNITS))
            elif name in dialects.SEARCHES and place == (0 if name in ("locate", "find_in_set") else 1):
                written.append(self._searched(argument, space))
            elif is_sqlite_date and argument.is_string and argument.name.lower() == "utc":
                raise bad_query(f"'utc' is not available. {LOCAL_ALREADY}")
            elif not (is_sqlite_date and argument.is_string and argument.name.lower() == "localtime"):
                written.append(self.write(argument, space))
        # Without this argument, these functions would ask the server's clock.
        if is_sqlite_date and len(written) == (1 if name == "strftime" else 0):
            written.append(self._clock("timestamp"))
        if name == "age" and len(written) == 1:
            written.insert(0, self._clock("date"))
        return f"{name}({', '.join(written)})"

    def direction(self, node: Node) -> str:
        descending, nulls_first = bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
        direction = " DESC" if descending else ""
        if nulls_first == (descending if self.dialect is POSTGRESQL else not descending):
            return direction
        if self.dialect is MARIADB:
            raise bad_query("MariaDB has no NULLS FIRST or NULLS LAST. Write ORDER BY x IS NULL, x.")
        return f"{direction} NULLS {'FIRST' if nulls_first else 'LAST'}"

    def window(self, node: Node, space: Namespace) -> str:
        """What stands between a window's brackets."""
        parts = []
        if node.alias:
            parts.append(space.windows[self.keyword(node.alias, space.windows).lower()])
        if partition := node.args.get("partition_by"):
            parts.append(f"PARTITION BY {self.write_all(partition, space)}")
        if order := node.args.get("order"):
            parts.append(self.write(order, space))
        if frame := node.args.get("spec"):
            start, end = (self._frame_edge(frame, edge, space) for edge in ("start", "end"))
            parts += [self.keyword(frame.text("kind"), FRAME_WORDS), f"BETWEEN {start} AND {end}" if end else start]
            if excluded := frame.text("exclude"):
                parts.append(f"EXCLUDE {self.keyword(excluded, FRAME_EXCLUSIONS)}")
        return " ".join(parts)

    def _frame_edge(self, frame: Node, edge: str, space: Namespace) -> str:
        parts = filter(None, [frame.args.get(edge), frame.args.get(f"{edge}_side")])
        return " ".join(self.keyword(p, FRAME_WORDS) if isinstance(p, str) else self.write(p, space) for p in parts)

    def _operation(self, node: Node, space: Namespace) -> str:
        operator = OPERATORS[self.dialect.title][type(node)]
        if node.args.get("negate"):
            operator = "IS NOT" if isinstance(node, exp.Is) else f"NOT {operator}"
        is_pattern = isinstance(node, exp.Like | exp.ILike | exp.Glob)
        left = self.write(node.this, space)
        return f"{left} {operator} {(self._searched if is_pattern else self.write)(node.expression, space)}"

    def _searched(self, node: Node, space: Namespace) -> str:
        before = self.size
        sql = self.write(node, space)
        if self.size - before > MAX_SEARCHED_SIZE:
            shown = as_text(node, self.dialect)
            raise bad_query(f"The text to search for may be too long: {shown}. Give a short text, or a plain column.")
        return sql

    def _text(self, node: Node, space: Namespace) -> str:
        word = node.name.strip().lower()
        if self.dialect is SQLITE and word == "now" and self._in_call(node, dialects.SQLITE_DATE_FUNCTIONS):
            return self._clock("timestamp")
        if self.dialect is POSTGRESQL and word in DAY_WORDS and self._meets_a_date(node, space):
            raise bad_query(f"Write current_date or now() in place of '{word}'.")
        if ISO_TIME.match(node.name) and self._meets_a_date(node, space):
            with suppress(
                ValueError, OverflowError
            ):  # SQLite would compare it as text, and all would ignore its offset.
                time = datetime.fromisoformat(node.name)
                return self.quote(str((time.astimezone(self.now.tzinfo) if time.tzinfo else time).replace(tzinfo=None)))
        return self.quote(node.name)

    def quote(self, text: str) -> str:
        if re.search("[\0\ud800-\udfff]", text):
            raise bad_query("A text has a character that cannot be stored. Leave it out.")
        self.grow(len(text))
        return self.dialect.quote(text)

    def _meets_a_date(self, node: Node, space: Namespace) -> bool:
        if isinstance(node.parent, exp.Cast) or self._in_call(node, {"date", "age"}):
            return True
        others = node.parent.find_all(exp.Column) if isinstance(node.parent, exp.Predicate) else ()
        columns = (self.resolve(each, space).column for each in others if each.parent_select is node.parent_select)
        return any(column and column.type in ("date", "datetime") for column in columns)

    def _clock(self, kind: str) -> str:
        literal = self.dialect.quote(self.now.strftime(CLOCK_FORMATS[kind]))
        return literal if self.dialect is SQLITE else f"({kind.upper()} {literal})"

    def _type(self, node: Node) -> str:
        name = node.this.name
        if name == "ARRAY" and self.dialect is POSTGRESQL and node.expressions:
            return f"{self._type(node.expressions[0])}[]"
        if name not in self.dialect.casts:
            known = ", ".join(sorted(set(self.dialect.casts.values())))
            shown = as_text(node, self.dialect)
            raise bad_query(f"A cast to {shown} is not available. Cast to one of: {known}. {self.dialect.advice}")
        sizes = [size.name for size in node.expressions]
        if not all(re.fullmatch("[0-9]{1,3}", size) for size in sizes):
            raise self.misplaced(node)
        self.grow(sum(map(int, sizes)))
        return self.dialect.casts[name] + (f"({', '.join(sizes)})" if sizes else "")

    def _interval(self, node: Node, space: Namespace) -> str:
        if self.dialect is MARIADB and node.this:
            return f"INTERVAL {self.write(node.this, space)} {self.keyword(node.text('unit'), dialects.UNITS)}"
        if not isinstance(node.this, exp.Literal):
            raise bad_query("Write an interval as INTERVAL '3 days', or as n * INTERVAL '1 day'.")
        return "INTERVAL " + self.quote(f"{node.name} {node.text('unit')}".strip())

    def _trim(self, node: Node, space: Namespace) -> str:
        side = self.keyword(node.text("position") or "both", {"both", "leading", "trailing"})
        text = self.write(node.this, space)
        characters = self._searched(node.expression, space) if node.expression else "' '"
        if self.dialect is SQLITE:
            return {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[side] + f"({text}, {characters})"
        return f"trim({side} {characters} FROM {text})"

    def _json_path(self, node: Node) -> str:
        steps = [step.this for step in node.expressions if not isinstance(step, exp.JSONPathRoot)]
        if not all(isinstance(step, int | str) for step in steps):
            raise self.misplaced(node)
        if self.dialect is SQLITE:
            return self.quote("$" + "".join(f'."{s}"' if isinstance(s, str) else f"[{s}]" for s in steps))
        if len(steps) != 1:
            raise self.misplaced(node)
        return self.quote(steps[0]) if isinstance(steps[0], str) else f"({steps[0]})"

    def _aliased(self, clause: Node, name: str) -> Iterable[Node]:
        """All nodes of the result that has this alias, in the SELECT of this clause."""
        results = clause.parent.expressions if clause.parent else []
        return (node for result in results if result.alias.lower() == name.lower() for node in result.walk())

    def _is_aggregate(self, node: Node) -> bool:
        return isinstance(node, exp.Anonymous) and node.name.lower() in self.dialect.aggregates

    def _in_aggregate(self, node: Node) -> bool:
        return self._in_call(node, self.dialect.aggregates)

    def _in_call(self, node: Node, names: Collection[str]) -> bool:
        call = node.find_ancestor(exp.Anonymous, exp.Query)
        return isinstance(call, exp.Anonymous) and (call.name.lower() in names or self._in_call(call, names))
