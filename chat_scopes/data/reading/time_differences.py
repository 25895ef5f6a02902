"""Finds where a query subtracts two times. On the user's clock, that would be off by any change of the clocks."""

from sqlglot import exp

from chat_scopes.data.reading.dialects import POSTGRESQL, SqlDialect
from chat_scopes.data.reading.grammar import Node

CLOCK_UNITS = ("microsecond", "second", "minute", "hour")  # Longer units are counted on the calendar.


def operands_of(node: Node, dialect: SqlDialect) -> list[Node]:
    """The two expressions whose difference this node is, if they could be times. Otherwise none."""
    match node:
        case exp.Anonymous(expressions=[unit, *both]) if node.name.lower() == "timestampdiff":
            return both if unit.name.lower() in CLOCK_UNITS else []
        case exp.Anonymous() if node.name.lower() == "timediff":
            return list(node.expressions)
        case exp.Sub():
            first, second = _counted(node.this), _counted(node.expression)
            if first and second:
                return [first, second]
            return [node.this, node.expression] if dialect is POSTGRESQL else []
    return []


def are_times(operands: list[Node], types: list[str | None], dialect: SqlDialect) -> bool:
    """A difference from a date counts calendar days. In PostgreSQL, what is not known could be an interval."""
    if dialect is POSTGRESQL and not all(kind or each.is_string for each, kind in zip(operands, types, strict=True)):
        return False
    return "datetime" in types and set(types) <= {"datetime", "text", None}


def _counted(node: Node) -> Node | None:
    """The time that this expression turns into a number of seconds or days."""
    if isinstance(node, exp.Paren | exp.Cast):
        return _counted(node.this)
    if isinstance(node, exp.Extract):
        return node.expression if node.name.lower() == "epoch" else None
    if not isinstance(node, exp.Anonymous):
        return None
    name, arguments = node.name.lower(), [each for each in node.expressions if each.name.lower() != "localtime"]
    if arguments and (name, arguments[0].name) in (("strftime", "%s"), ("strftime", "%J"), ("date_part", "epoch")):
        arguments = arguments[1:]
    elif name not in ("julianday", "unixepoch", "to_seconds"):
        return None
    if not arguments:
        arguments = [exp.Literal.string("now")]
        node.append("expressions", arguments[0])
    return arguments[0] if len(arguments) == 1 else None
