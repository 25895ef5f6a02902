"""Turns a model's SELECT into the SQL that is run. It uses no database.

Every table, column, CTE and window gets a name of ours, so no name of the model's can reach a real table or stand in
for one. Each mention of a declared table is left as a gap, which `visible_rows` fills with the user's rows.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from sqlglot import exp

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.reading.dialects import AGGREGATES, MARIADB, POSTGRESQL, SQLITE, SqlDialect, bad_query
from chat_scopes.data.reading.expressions import GROWN_SIZE, ExpressionWriter
from chat_scopes.data.reading.grammar import Node, as_text, parse
from chat_scopes.data.reading.literals import RESULT_TYPE
from chat_scopes.data.reading.names import Namespace, Reading, Value, choices, named
from chat_scopes.data.tables import Table

MAX_COLUMNS = 200
TABLE_SIZE = 500  # What one mention of a table adds to a query's size.
GAP = "\0"  # No literal has it.
OUR_NAME = re.compile(r"\b_chat[0-9]+\b")
# The nodes of a query that only lists, groups and sorts the columns of one table.
PLAIN = (
    *(exp.Select, exp.From, exp.Table, exp.TableAlias, exp.Group, exp.Order, exp.Ordered, exp.Limit, exp.Offset),
    *(exp.Alias, exp.Column, exp.Identifier, exp.Literal, exp.Star),
)

Written = tuple[str, list[Value]]  # Some SQL, and the columns that it gives.


@dataclass(frozen=True)
class Statement:
    parts: list[str | Reading]
    results: list[Value]
    names: dict[str, str]  # The model's name for each of ours.
    steps: int
    needs_barrier: bool

    @property
    def readings(self) -> list[Reading]:
        return list(dict.fromkeys(part for part in self.parts if isinstance(part, Reading)))

    def in_models_names(self, text: str) -> str:
        return OUR_NAME.sub(lambda found: self.names.get(found[0], found[0]), text)


def rewrite(sql: str, catalog: Catalog, dialect: SqlDialect, now: datetime, limit: int) -> Statement:
    """`now` is the time on the user's clock, and `limit` is the most rows that are wanted."""
    writer = QueryWriter(catalog, dialect, now)
    try:
        tree = _unbracketed(parse(sql, dialect))
        asked = _row_count(tree)
        if asked is None or (asked.is_int and int(asked.to_py()) > limit):
            tree.set("limit", exp.Limit(expression=exp.Literal.number(limit)))
        text, results = writer.query(tree, Namespace())
    except RecursionError:
        raise bad_query("The query is nested too deeply. Use CTEs, and IN in place of many ORs.") from None
    if len(results) > MAX_COLUMNS:
        raise bad_query(f"The result has more than {MAX_COLUMNS} columns. Name those that you need.")
    if dialect is SQLITE:  # Django would convert all of a UNION's values by the declared type of one side's column.
        text = f"SELECT {', '.join(f'+{result.sql}' for result in results)} FROM ({text})"
    parts = [writer.readings[int(part)] if place % 2 else part for place, part in enumerate(text.split(GAP))]
    return Statement(parts, results, writer.names, writer.steps, needs_barrier=not all(map(_is_plain, tree.walk())))


class QueryWriter(ExpressionWriter):
    def __init__(self, catalog: Catalog, dialect: SqlDialect, now: datetime) -> None:
        super().__init__(dialect, now)
        self.catalog = catalog
        self.readings: list[Reading] = []
        self.names: dict[str, str] = {}

    def subquery(self, node: Node, space: Namespace) -> str:
        sql, results = self.query(node, space)
        node.meta[RESULT_TYPE] = results[0].type
        return sql

    def tables_with(self, column: str) -> list[str]:
        return self.catalog.tables_with(column)

    def use(self, value: Value) -> str:
        self.grow(value.size)
        self.steps += value.steps - 1  # A mention is counted as a node already.
        if value.reading and value.column:
            value.reading.used[value.sql.rpartition(".")[2]] = value.column
        return value.sql

    def query(self, node: Node, outer: Namespace, begun: Callable[[list[Value]], None] | None = None) -> Written:
        """`begun` gets the columns of a UNION's first SELECT, which the others may read if the CTE is recursive."""
        node = _unbracketed(node)
        around = Namespace(outer)
        ctes = self._ctes(node.args["with_"], around) if node.args.get("with_") else ""
        space = Namespace(around)
        if isinstance(node, exp.Select):
            sql, results = self._select(node, space)
        elif isinstance(node, exp.SetOperation):
            sql, results = self._set_operation(node, around, begun)
        else:
            raise self.misplaced(node)
        return ctes + sql + self._order(node, space, results) + self._limits(node, around), results

    def _name(self, theirs: str) -> str:
        ours = f"_chat{len(self.names)}"
        self.names[ours] = theirs
        return ours

    def _ctes(self, clause: Node, space: Namespace) -> str:
        is_recursive = bool(clause.args.get("recursive"))
        written = ", ".join(self._cte(cte, space, is_recursive) for cte in clause.expressions)
        return f"WITH {'RECURSIVE ' if is_recursive else ''}{written} "

    def _cte(self, cte: Node, space: Namespace, is_recursive: bool) -> str:
        name, before = self._name(cte.alias), self.size

        def declare(results: list[Value]) -> None:
            space.ctes[cte.alias.lower()] = (name, self._renamed(results, cte), self.size - before)

        def begun(results: list[Value]) -> None:
            declare([replace(value, column=None, size=GROWN_SIZE) for value in results])

        # SQLite needs no RECURSIVE. There, a declared table of the CTE's name is taken to be meant.
        may_recur = is_recursive or (self.dialect is SQLITE and not self.catalog.relation(cte.alias))
        sql, results = self.query(cte.this, space, begun if may_recur else None)
        declare(results)
        return f"{name} AS ({sql})"

    def _set_operation(self, node: Node, space: Namespace, begun: Callable[[list[Value]], None] | None) -> Written:
        left, first = self._operand(node.this, space, begun)
        if begun:
            begun(first)
        right, second = self._operand(node.expression, space, None)
        keyword = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
        if len(first) != len(second):
            raise bad_query(f"One side of {keyword} has {len(first)} columns and the other {len(second)}. Match them.")
        results = [
            replace(
                one,
                size=max(one.size, other.size),
                steps=max(one.steps, other.steps),
                type=one.type if one.type == other.type else None,
                column=one.column if one.column == other.column else None,
            )
            for one, other in zip(first, second, strict=True)
        ]
        return f"{left} {keyword} {right}", results

    def _operand(self, node: Node, space: Namespace, begun: Callable[[list[Value]], None] | None) -> Written:
        sql, results = self.query(node, space, begun)
        if not isinstance(node, exp.Subquery):
            return sql, results
        return (f"SELECT * FROM ({sql})" if self.dialect is SQLITE else f"({sql})"), results

    def _select(self, node: Node, space: Namespace) -> Written:
        sources = ""
        if start := node.args.get("from_"):
            sources = f" FROM {self._source(start.this, space)}{self._joins(node, space)}"
        elif node.args.get("joins"):
            raise self.misplaced(node)
        windows = node.args.get("windows") or []
        space.windows = {window.name.lower(): self._name(window.name) for window in windows}
        values = [value for item in node.expressions for value in self._results(item, space)]
        if not values:
            raise bad_query("Name the columns to select, and the table in FROM.")
        results = [replace(value, sql=self._name(value.name), reading=None) for value in values]
        space.results = [(replace(v, sql=f"({v.sql})", reading=None), r) for v, r in zip(values, results, strict=True)]
        selected = ", ".join(f"{value.sql} AS {result.sql}" for value, result in zip(values, results, strict=True))

        sql = f"SELECT {self._distinct(node, space, results)}{selected}{sources}"
        if where := node.args.get("where"):
            sql += f" WHERE {self.write(where.this, space)}"
            self._note_keys(where.this, space)
        having = f" HAVING {self.write(node.args['having'].this, space)}" if node.args.get("having") else ""
        defined = ", ".join(f"{space.windows[each.name.lower()]} AS ({self.window(each, space)})" for each in windows)
        return sql + self._group(node, space, results) + having + (defined and f" WINDOW {defined}"), results

    def _results(self, item: Node, space: Namespace) -> list[Value]:
        if isinstance(item, exp.Star | exp.Column) and item.is_star:
            values = space.table(item.text("table")) if item.text("table") else space.unqualified
            return [replace(value, sql=self.use(value)) for value in values]
        expression, size, steps = item.unalias(), self.size, self.steps
        sql = self.write(expression, space)
        if isinstance(plain := expression.unnest(), exp.Column):
            value = self.resolve(plain, space)
            return [replace(value, name=item.alias or value.name)]
        name = item.alias or as_text(expression, self.dialect)
        return [Value(name, sql, self.size - size, self.type_of(expression, space), steps=self.steps - steps)]

    def _distinct(self, node: Node, space: Namespace, results: list[Value]) -> str:
        distinct = node.args.get("distinct")
        if distinct and (on := distinct.args.get("on")):
            terms = (self._place(term, space, results) or self.write(term, space) for term in on.expressions or [on])
            return f"DISTINCT ON ({', '.join(terms)}) "
        return "DISTINCT " if distinct else ""

    def _group(self, node: Node, space: Namespace, results: list[Value]) -> str:
        if not (group := node.args.get("group")):
            return ""
        terms = []
        for term in map(_bare, group.expressions):
            is_source = isinstance(term, exp.Column) and (term.table or named(space.unqualified, term.name))
            terms.append((not is_source and self._place(term, space, results)) or self.write(term, space))
        if self.dialect is POSTGRESQL and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            self._order(node, space, results)  # This notes the columns that it uses.
            terms += self._determined(group, space, results)
        return f" GROUP BY {', '.join(terms)}{' WITH ROLLUP' if group.args.get('rollup') else ''}"

    def _determined(self, group: Node, space: Namespace, results: list[Value]) -> Iterator[str]:
        """PostgreSQL lets a table's key stand for its other columns in GROUP BY, but a subquery has no key."""
        for term in group.expressions:
            if isinstance(term, exp.Column):
                key = self.resolve(term, space)
            elif term.is_int and 0 < int(term.to_py()) <= len(results):
                key = space.results[int(term.to_py()) - 1][0]
            else:
                continue
            for values in space.tables.values():
                first = values[0]
                if first.reading and isinstance(first.reading.relation, Table) and key.sql.strip("()") == first.sql:
                    yield from (value.sql for value in values if value.column in first.reading.used.values())

    def _order(self, node: Node, space: Namespace, results: list[Value]) -> str:
        terms = []
        for term in node.args["order"].expressions if node.args.get("order") else ():
            if isinstance(node, exp.Select) or term.this.is_int:
                sql = self._place(term.this, space, results) or self.write(term.this, space)
            elif isinstance(term.this, exp.Column) and (result := named(results, term.this.name)):
                sql = str(results.index(result) + 1)
            else:
                known = choices(term.this.name, (result.name for result in results))
                raise bad_query(f"After {node.key.upper()}, ORDER BY takes only a column of the result. {known}")
            terms.append(sql + self.direction(term))
        return f" ORDER BY {', '.join(terms)}" if terms else ""

    def _place(self, term: Node, space: Namespace, results: list[Value]) -> str | None:
        """The position of the result that this term names, if it does."""
        expressions, term = [expression for expression, _ in space.results], _bare(term)
        if isinstance(term, exp.Collate) and isinstance(term.parent, exp.Ordered):
            place = self._place(term.this, space, results)
            return place and f"{place} {self.collation(term)}"
        if isinstance(term, exp.Column) and not term.table and (found := named(expressions, term.name)):
            return str(expressions.index(found) + 1)
        return None

    def _limits(self, node: Node, space: Namespace) -> str:
        count, offset = _row_count(node), node.args.get("offset")
        if count is None and offset is None:
            return ""
        limit = f" LIMIT {2**63 - 1 if count is None else self.write(count, space)}"
        return limit + (f" OFFSET {self.write(offset.expression, space)}" if offset else "")

    def _joins(self, node: Node, space: Namespace) -> str:
        return "".join(self._join(join, space) for join in node.args.get("joins") or ())

    def _join(self, join: exp.Join, space: Namespace) -> str:
        if join.side == "FULL" and self.dialect is MARIADB:
            raise bad_query("MariaDB has no FULL JOIN. Write a LEFT JOIN, UNION, and a RIGHT JOIN.")
        words = [self.keyword(join.side, {"left", "right", "full"})] if join.side else []
        words += [self.keyword(join.kind, {"inner", "outer", "cross"})] if join.kind else []
        left = space.unqualified
        source = self._source(join.this, space)
        if using := join.args.get("using"):
            condition = f" ON {self._using([name.name for name in using], join.side, left, space)}"
        else:
            condition = f" ON {self.write(join.args['on'], space)}" if join.args.get("on") else ""
        # sqlglot reads SQLite's comma as CROSS JOIN, which would forbid it to reorder the tables.
        if not condition and (not words or (self.dialect is SQLITE and words == ["CROSS"])):
            return f", {source}"
        return f" {' '.join([*words, 'JOIN'])} {source}{condition}"

    def _using(self, names: list[str], side: str, left: list[Value], space: Namespace) -> str:
        right, shared, conditions = space.unqualified[len(left) :], [], []
        for name in names:
            one, other = named(left, name), named(right, name)
            if not (one and other):
                raise bad_query(f"USING needs a column {name} on both sides. Write JOIN ... ON.")
            conditions.append(f"{self.use(one)} = {self.use(other)}")
            either = Value(one.name, f"coalesce({one.sql}, {other.sql})", one.size + other.size, one.type)
            shared.append({"FULL": replace(either, steps=one.steps + other.steps), "RIGHT": other}.get(side, one))
            space.unqualified = [value for value in space.unqualified if value not in (one, other)]
        space.unqualified = [*shared, *space.unqualified]
        return " AND ".join(conditions)

    def _source(self, node: Node, space: Namespace) -> str:
        """Write one entry of FROM, and add its columns to the namespace."""
        inner = node.this if isinstance(node, exp.Lateral | exp.Table) else node
        if isinstance(inner, exp.Subquery) and isinstance(inner.this, exp.Table) and not node.alias:
            before, space.unqualified = space.unqualified, []  # A USING between brackets sees only their tables.
            sql = self._source(inner.this, space)
            space.unqualified = [*before, *space.unqualified]
            return f"({sql})"
        title = node.alias or (inner.name if isinstance(inner, exp.Identifier | exp.Anonymous) else "")
        alias, columns = self._name(title), ""
        if isinstance(inner, exp.Identifier):
            sql, values = self._table(inner.name, space)
        elif isinstance(inner, exp.Subquery):
            is_lateral = isinstance(node, exp.Lateral)
            sql, values = self.query(inner.this, space if is_lateral else space.outer or Namespace())
            sql = f"{'LATERAL ' if is_lateral else ''}({sql})"
        elif isinstance(inner, exp.Values):
            sql, values = self._values(inner, space.outer or Namespace())
        elif isinstance(inner, exp.Anonymous | exp.Unnest):
            sql, values = self._row_function(inner, node.alias or inner.alias, space)
            columns = f" ({', '.join(value.sql for value in values)})" if self.dialect is POSTGRESQL else ""
        else:
            raise self.misplaced(node)
        aliased = node if node.alias else inner
        values = [replace(value, sql=f"{alias}.{value.sql}") for value in self._renamed(values, aliased)]
        space.add(aliased.alias or title or alias, values)
        return f"{sql} AS {alias}{columns}{self._joins(node, space)}"

    def _table(self, name: str, space: Namespace) -> Written:
        for each in space.outwards():
            if name.lower() in each.ctes:
                ours, values, size = each.ctes[name.lower()]
                self.grow(size)
                return ours, values
        if not (relation := self.catalog.relation(name)):
            raise bad_query(f"There is no table {name}. {choices(name, self.catalog.names())}")
        self.grow(TABLE_SIZE)
        self.readings.append(reading := Reading(relation))
        values = [
            Value(each.name, self._name(each.name), type=each.type, column=each, reading=reading)
            for each in relation.columns
        ]
        return f"{GAP}{len(self.readings) - 1}{GAP}", values

    def _values(self, node: Node, space: Namespace) -> Written:
        """Written as a UNION, since each database names the columns of VALUES in its own way."""
        size, steps = self.size, self.steps
        first, *others = [[self.write(cell, space) for cell in row.expressions] for row in node.expressions]
        names = [f"column{n}" for n in range(1, len(first) + 1)]
        values = [Value(name, self._name(name), self.size - size, steps=self.steps - steps) for name in names]
        rows = [[f"{cell} AS {value.sql}" for cell, value in zip(first, values, strict=True)], *others]
        if not values:
            raise self.misplaced(node)
        return f"({' UNION ALL '.join('SELECT ' + ', '.join(row) for row in rows)})", values

    def _row_function(self, node: Node, alias: str, space: Namespace) -> Written:
        name, before = "unnest" if isinstance(node, exp.Unnest) else node.name.lower(), self.size
        if name == "unnest" and len(node.expressions) > 1:
            raise bad_query("Give unnest one array.")
        sql = self.call(name, node.expressions, space, self.dialect.row_functions)
        columns, size = self.dialect.row_functions[name], self.size - before
        if self.dialect is SQLITE:  # It cannot rename them.
            return sql, [Value(column, column, size) for column in columns]
        return sql, [Value(alias if alias and each == name else each, self._name(each), size) for each in columns]

    def _renamed(self, values: list[Value], node: Node) -> list[Value]:
        """The columns under the names that follow the node's alias, as in `t(a, b)`."""
        names = node.alias_column_names
        if len(names) > len(values):
            raise bad_query(f"{node.alias} names {len(names)} columns, but has {len(values)}.")
        return [replace(value, name=name) for value, name in zip(values, names, strict=False)] + values[len(names) :]

    def _note_keys(self, condition: Node, space: Namespace) -> None:
        """Find the conditions that may also run behind the barrier, where they can use an index.

        Those are a key's comparisons with literals of its type, and with a key of an outer query. They cannot fail.
        """
        condition = condition.unnest()
        if isinstance(condition, exp.And):
            self._note_keys(condition.this, space)
            self._note_keys(condition.expression, space)
        elif isinstance(condition, exp.In):
            self._note_key(condition.this, condition.expressions, space)
        elif isinstance(condition, exp.EQ):
            self._note_key(condition.this, [condition.expression], space)
            self._note_key(condition.expression, [condition.this], space)

    def _note_key(self, subject: Node, others: list[Node], space: Namespace) -> None:
        key = self.resolve(subject, space) if isinstance(subject, exp.Column) else None
        if key and key.reading and key.column and key.column.is_key and _is_in(key, space):
            values = [self._key_value(key.column.type, other, space) for other in others]
            if values and all(values):
                key.reading.keys.append((key.column, ", ".join(filter(None, values))))

    def _key_value(self, kind: str | None, node: Node, space: Namespace) -> str | None:
        if isinstance(node, exp.Column):
            # MariaDB's subqueries in FROM cannot see outer queries. It builds an index of its own for them.
            is_comparable = self.dialect is POSTGRESQL if kind == "uuid" else kind == "integer"
            value = self.resolve(node, space)
            is_outer = value.reading and not _is_in(value, space) and self.dialect is not MARIADB
            return value.sql if is_comparable and is_outer and value.column and value.column.type == kind else None
        if isinstance(node, exp.Literal):
            if kind == "integer" and re.fullmatch("[0-9]{1,18}", node.name):
                return node.name
            if kind == "text" and node.is_string:
                return self.quote(node.name)
            with suppress(ValueError):
                return self.quote(UUID(node.name).hex) if kind == "uuid" else None
        return None


def _is_in(value: Value, space: Namespace) -> bool:
    return any(value in values for values in space.tables.values())


def _is_plain(node: Node) -> bool:
    """Whether this part of a query can run only on the rows that its one table has given, as an aggregate does."""
    return type(node) in PLAIN or (isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES)


def _bare(node: Node) -> Node:
    return _bare(node.this) if isinstance(node, exp.Paren) else node


def _unbracketed(node: Node) -> Node:
    while isinstance(node, exp.Subquery):
        node = node.this
    return node


def _row_count(query: Node) -> Node | None:
    limit = query.args.get("limit")
    if isinstance(limit, exp.Fetch):
        return limit.args.get("count") or exp.Literal.number(1)
    return None if limit is None or isinstance(limit.expression, exp.Var) else limit.expression  # LIMIT ALL
