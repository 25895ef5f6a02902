"""Writes the SQL of a query's expressions.

Nothing of the model's text is copied: a name is replaced by ours, a keyword or a function's name comes from a list, a
number must match a pattern, and a text is quoted anew. Operators keep their order and brackets, so the database groups
them as it would in the model's text.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from datetime import datetime

from sqlglot import exp

from chat_scopes.data.reading import dialects, literals, local_times, time_differences
from chat_scopes.data.reading.dialects import MARIADB, POSTGRESQL, SQLITE, SqlDialect, bad_query
from chat_scopes.data.reading.grammar import INFIX, LOCAL_ALREADY, OPERATORS, Node, as_text
from chat_scopes.data.reading.names import Namespace, Value, choices, named
from chat_scopes.values.errors import Refused

# No database can be interrupted while it expands a query, or while it searches one text for another. So both are
# bounded beforehand, by a size that counts nodes and the characters of literals.
MAX_SIZE = 300_000
MAX_SEARCHED_SIZE = 300
GROWN_SIZE = 2000  # Of a value that can be as long as the database allows.
ZONE_SIZE = 2000  # Of a zone's rules, as they are written for the two sides of a difference.
# A search compares up to the product of its two texts' lengths. SQLite may do this many times its longest value.
SEARCH_FACTOR = 10
SHORT_TEXT = re.compile(f"'[^']{{0,{SEARCH_FACTOR}}}'")
WRITTEN = "written"  # In the `meta` of an operand whose SQL was written ahead of its operation.

NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
DOTTED_KEY = re.compile(r'[^$["][^"]*[.[][^"]*')  # A JSON key that an older SQLite would take for a path.
CLOCK_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%S", "timestamp": "%Y-%m-%d %H:%M:%S.%f"}
CLOCK_NODES: dict[type[Node], str] = {
    exp.CurrentDate: "current_date",
    exp.CurrentTime: "current_time",
    exp.CurrentTimestamp: "current_timestamp",
    exp.Localtime: "localtime",
    exp.Localtimestamp: "localtimestamp",
}
FRAME_WORDS = {"rows", "range", "groups", "unbounded", "preceding", "following", "current row"}
FRAME_EXCLUSIONS = {"current row", "group", "ties", "no others"}


def _is_negated(node: Node) -> bool:
    """Whether a NOT belongs in this node's own operator. In `x NOT LIKE y ESCAPE z`, that is the LIKE."""
    whole = node.parent if isinstance(node.parent, exp.Escape) and node is node.parent.this else node
    is_infix = isinstance(whole.parent, exp.Not) and whole.parent.meta.get(INFIX)
    return bool(node.args.get("negate") or (is_infix and not isinstance(node, exp.Escape)))


class ExpressionWriter(ABC):
    def __init__(self, dialect: SqlDialect, now: datetime) -> None:
        self.dialect = dialect
        self.now = now
        self.size = 0
        self.steps = 0  # The nodes alone, without the sizes of texts and tables.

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
        if sql := node.meta.pop(WRITTEN, None):
            return str(sql)
        self.grow(1)
        self.steps += 1
        if operands := time_differences.operands_of(node, self.dialect):
            self._write_ahead(operands, space)
        if type(node) in OPERATORS[self.dialect.title]:
            return self._operation(node, space)
        if type(node) in CLOCK_NODES:
            return self._clock(self.dialect.clocks[CLOCK_NODES[type(node)]])

        def part(name: str, before: str = "") -> str:
            return f"{before}{self.write(node.args[name], space)}" if node.args.get(name) else ""

        negation = "NOT " if _is_negated(node) else ""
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
                return part("this") if node.meta.get(INFIX) else f"(NOT ({part('this')}))"
            case exp.Tuple():
                return f"({self.write_all(node.expressions, space)})"
            case exp.Between():
                return f"{part('this')} {negation}BETWEEN {part('low')} AND {part('high')}"
            case exp.In():
                return f"{part('this')} {negation}IN {part('query') or f'({self.write_all(node.expressions, space)})'}"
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
                return f"{part('this')} {self.collation(node)}"
            case exp.Interval():
                return self._interval(node, space)
            case exp.Array():
                return f"ARRAY[{self.write_all(node.expressions, space)}]"
            case exp.Bracket():
                return f"({part('this')})[{self.write_all(node.expressions, space)}]"
            case exp.Anonymous():
                return self.call(node.name, node.expressions, space, self.dialect.functions)
            case exp.Concat():
                return self.call("concat", node.expressions, space, self.dialect.functions)
            case exp.GroupConcat():
                self.grow(GROWN_SIZE)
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

    def type_of(self, node: Node, space: Namespace) -> str | None:
        return literals.type_of(node, lambda column: self.resolve(column, space).type)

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
            self.grow(GROWN_SIZE)
        if self.dialect is SQLITE and name in dialects.SQLITE_DATE_FUNCTIONS:
            return self._sqlite_date(name, arguments, space)
        written, before = [], self.size
        for place, argument in enumerate(arguments):
            if name == "count" and isinstance(argument, exp.Star):
                written.append("*")
            elif name in ("timestampadd", "timestampdiff") and place == 0:
                written.append(self.keyword(argument.name, dialects.UNITS))
            elif name in dialects.SEARCHES and place == (0 if name in ("locate", "find_in_set") else 1):
                written.append(self._searched(argument, space))
            elif name in ("lpad", "rpad") and place == 1:
                written.append(self._width(argument))
            else:
                written.append(self.write(argument, space))
        if name in dialects.SEARCHES and len(written) > 1:
            written[0] = self._bounded(written[0], written[1], self.size - before)
        if name == "age" and len(written) == 1:  # It would ask the server's clock.
            written.insert(0, self._clock("date"))
        return f"{name}({', '.join(written)})"

    def _sqlite_date(self, name: str, arguments: list[Node], space: Namespace) -> str:
        """Its arguments are a pattern, if it is `strftime`, then a moment, and then modifiers."""
        roles = ["pattern", "moment"] if name == "strftime" else ["moment"]
        written = []
        for argument in arguments:
            role, text = roles.pop(0) if roles else "modifier", argument.name if argument.is_string else None
            sql = self.write(argument, space)
            if text and text.lower() == "utc":
                raise bad_query(f"'utc' is not available. {LOCAL_ALREADY}")
            if text is not None and not literals.sqlite_knows(**{role: text}):
                raise bad_query(f"SQLite's {name}() does not know the {role} '{text[:80]}'. {self.dialect.advice}")
            if not (text and text.lower() == "localtime"):
                written.append(sql)
        if roles == ["moment"]:  # It would ask the server's clock.
            written.append(self._clock("timestamp"))
        return f"{name}({', '.join(written)})"

    def _width(self, node: Node) -> str:
        if not (isinstance(node, exp.Literal | exp.DataTypeParam) and re.fullmatch("[0-9]{1,3}", node.name)):
            raise bad_query(f"A width must be a number below 1000, and not {as_text(node, self.dialect)}.")
        self.grow(int(node.name))
        return node.name

    def collation(self, node: Node) -> str:
        return f"COLLATE {self.keyword(node.expression.name, {'binary', 'nocase', 'rtrim'})}"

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
        if _is_negated(node):
            operator = {"IS": "IS NOT", "~": "!~", "~*": "!~*"}.get(operator, f"NOT {operator}")
        before, left = self.size, self.write(node.this, space)
        if isinstance(node, exp.Like | exp.ILike | exp.Glob):
            pattern = self._searched(node.expression, space)
            return f"{self._bounded(left, pattern, self.size - before)} {operator} {pattern}"
        right = self.write(node.expression, space)
        if isinstance(node, exp.Add | exp.Sub) and self.dialect is not POSTGRESQL:
            self._refuse_sum_of_dates(node, space)
        return f"{left} {operator} {right}"

    def _write_ahead(self, operands: list[Node], space: Namespace) -> None:
        """Put the operands of a difference in UTC if they are times, which a subquery tells only once it is written."""
        before, written = self.size, [self.write(each, space) for each in operands]
        types = [self.type_of(each, space) for each in operands]
        if time_differences.are_times(operands, types, self.dialect):
            self.grow(self.size - before + ZONE_SIZE)  # Each may be written twice.
            written = [local_times.in_utc(each, self.dialect, str(self.now.tzinfo)) for each in written]
        for operand, sql in zip(operands, written, strict=True):
            operand.meta[WRITTEN] = sql

    def _refuse_sum_of_dates(self, node: Node, space: Namespace) -> None:
        """SQLite would calculate with a date's year, and MariaDB with its digits."""
        sides = node.this, node.expression
        is_counted = any(isinstance(side, exp.Interval) for side in sides)
        if not is_counted and any(self.type_of(side, space) in literals.TIMES for side in sides):
            shown = as_text(node, self.dialect)
            raise bad_query(
                f"{self.dialect.title} would take the date for a number, in: {shown}. {self.dialect.advice}"
            )

    def _searched(self, node: Node, space: Namespace) -> str:
        before = self.size
        sql = self.write(node, space)
        if self.size - before > MAX_SEARCHED_SIZE:
            shown = as_text(node, self.dialect)
            raise bad_query(f"The text to search for may be too long: {shown}. Give a short text, or a plain column.")
        return sql

    def _bounded(self, text: str, sought: str, size: int) -> str:
        """The SQL of a text that is about to be searched, such that SQLite cannot overrun its time limit by much.

        SQLite notices an interrupt at the end of a CASE's branch, and so between any two searches. A search that
        would itself take long fails first, in `zeroblob`, which refuses a length past the limit and allocates nothing.
        """
        if self.dialect is not SQLITE:
            return text
        if SHORT_TEXT.fullmatch(sought):
            return f"CASE WHEN 1 THEN {text} END"
        self.grow(size)  # Both are written a second time.
        steps = " * ".join(f"length(CAST({each} AS BLOB))" for each in (text, sought))
        return f"CASE WHEN zeroblob({steps} / {SEARCH_FACTOR}) NOTNULL THEN {text} END"

    def _text(self, node: Node, space: Namespace) -> str:
        is_now = node.name.lower() == "now"
        if self.dialect is SQLITE and is_now and self._in_call(node, dialects.SQLITE_DATE_FUNCTIONS):
            return self._clock("timestamp")
        is_key = isinstance(node.parent, exp.JSONExtract | exp.JSONExtractScalar) and node is node.parent.expression
        if self.dialect is SQLITE and is_key and DOTTED_KEY.fullmatch(node.name):
            return self.quote(f'$."{node.name}"')
        expected = literals.expected_type(node, lambda column: self.resolve(column, space).type)
        return self.quote(literals.spelled(node.name, expected, self.now.tzinfo))

    def quote(self, text: str) -> str:
        if re.search("[\0\ud800-\udfff]", text):
            raise bad_query("A text has a character that cannot be stored. Leave it out.")
        self.grow(len(text))
        return self.dialect.quote(text)

    def _clock(self, kind: str) -> str:
        literal = self.dialect.quote(self.now.strftime(CLOCK_FORMATS[kind]))
        return literal if self.dialect is SQLITE else f"({kind.upper()} {literal})"

    def _type(self, node: Node) -> str:
        name = node.this.name
        if name == "ARRAY" and self.dialect is POSTGRESQL and node.expressions:
            return f"{self._type(node.expressions[0])}[]"
        if name not in self.dialect.casts:
            known = ", ".join(sorted(set(self.dialect.casts.values())))
            raise bad_query(f"A cast to {name} is not available. Cast to one of: {known}. {self.dialect.advice}")
        sizes = [self._width(size) for size in node.expressions]
        return self.dialect.casts[name] + (f"({', '.join(sizes)})" if sizes else "")

    def _interval(self, node: Node, space: Namespace) -> str:
        if self.dialect is MARIADB and node.this:
            return f"INTERVAL {self.write(node.this, space)} {self.keyword(node.text('unit'), dialects.UNITS)}"
        if not isinstance(node.this, exp.Literal):
            raise bad_query("Write an interval as INTERVAL '3 days', or as n * INTERVAL '1 day'.")
        return "INTERVAL " + self.quote(f"{node.name} {node.text('unit')}".strip())

    def _trim(self, node: Node, space: Namespace) -> str:
        side = self.keyword(node.text("position") or "both", {"both", "leading", "trailing"})
        before, text = self.size, self.write(node.this, space)
        characters = self._searched(node.expression, space) if node.expression else "' '"
        if self.dialect is SQLITE:
            text = self._bounded(text, characters, self.size - before)
            return {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}[side] + f"({text}, {characters})"
        return f"trim({side} {characters} FROM {text})"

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
