"""Parses a model's query, and refuses any syntax that is not listed here."""

from functools import cache, partial

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.parser import Parser

from chat_scopes.data.reading.dialects import MARIADB, POSTGRESQL, SQLITE, SqlDialect, bad_query

MAX_CHARACTERS = 20_000
MAX_NODES = 10_000  # This counts those of abandoned tries too, so it bounds the time that parsing takes.

Node = exp.Expr

COMMON_OPERATORS: dict[type[Node], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.And: "AND",
    exp.Or: "OR",
    exp.Is: "IS",
    exp.Like: "LIKE",
    exp.Escape: "ESCAPE",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
}
OPERATORS: dict[str, dict[type[Node], str]] = {
    SQLITE.title: {
        **COMMON_OPERATORS,
        exp.DPipe: "||",
        exp.Glob: "GLOB",
        exp.ILike: "LIKE",  # SQLite's LIKE ignores case.
        exp.NullSafeEQ: "IS",
        exp.NullSafeNEQ: "IS NOT",
        exp.JSONExtract: "->",
        exp.JSONExtractScalar: "->>",
    },
    POSTGRESQL.title: {
        **COMMON_OPERATORS,
        exp.DPipe: "||",
        exp.Pow: "^",
        exp.ILike: "ILIKE",
        exp.SimilarTo: "SIMILAR TO",
        exp.RegexpLike: "~",
        exp.RegexpILike: "~*",
        exp.NullSafeEQ: "IS NOT DISTINCT FROM",
        exp.NullSafeNEQ: "IS DISTINCT FROM",
        exp.JSONExtract: "->",
        exp.JSONExtractScalar: "->>",
        exp.JSONBExtract: "#>",
        exp.JSONBExtractScalar: "#>>",
        exp.JSONBContainsTopKey: "?",
        exp.ArrayContainsAll: "@>",
        exp.ArrayContainedBy: "<@",
        exp.ArrayOverlaps: "&&",
    },
    MARIADB.title: {
        **COMMON_OPERATORS,
        exp.IntDiv: "DIV",
        exp.RegexpLike: "REGEXP",
        exp.NullSafeEQ: "<=>",
    },
}
# An operator's flags, apart from `negate`, only tell sqlglot how to translate it for another database.
OPERATOR_PARTS = "this expression negate typed safe only_json_types"
SET_PARTS = "this expression distinct with_ order limit offset"

# Each other kind of node, with the parts that it may have.
COMMON_NODES: dict[type[Node], str] = {
    exp.Select: "with_ distinct expressions from_ joins where group having windows order limit offset",
    **dict.fromkeys([exp.Union, exp.Intersect, exp.Except], SET_PARTS),
    exp.With: "expressions recursive",
    exp.CTE: "this alias materialized",
    exp.Subquery: "this alias",
    exp.Table: "this alias joins",
    exp.TableAlias: "this columns",
    exp.Values: "expressions alias",
    exp.Join: "this on using side kind",
    exp.Group: "expressions rollup",
    exp.Order: "this expressions",
    exp.Ordered: "this desc nulls_first",
    **dict.fromkeys([exp.Limit, exp.Offset], "expression"),
    exp.Fetch: "direction count limit_options",
    exp.LimitOptions: "rows",
    exp.Distinct: "expressions on",
    exp.Alias: "this alias",
    exp.Column: "this table",
    exp.Identifier: "this quoted",
    exp.Literal: "this is_string",
    **dict.fromkeys([exp.From, exp.Where, exp.Having, exp.Var, exp.Boolean, exp.DataTypeParam], "this"),
    **dict.fromkeys([exp.Paren, exp.Not, exp.Neg, exp.Pos, exp.Exists, exp.Any, exp.All], "this"),
    **dict.fromkeys([exp.Star, exp.Null, exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp], ""),
    exp.Tuple: "expressions",
    exp.Between: "this low high",
    exp.In: "this expressions query",
    exp.Case: "this ifs default",
    exp.If: "this true",
    exp.Cast: "this to",
    exp.DataType: "this expressions nested",
    exp.Anonymous: "this expressions",
    exp.Substring: "this start length",
    exp.Trim: "this expression position",
    exp.Window: "this alias partition_by order spec over",
    exp.WindowSpec: "kind start start_side end end_side exclude",
}
SERVER_NODES: dict[type[Node], str] = {
    exp.Interval: "this unit fraction_in_string",
    exp.Extract: "this expression uses_session_timezone zero_based_dow",
    exp.StrPosition: "this substr",
    exp.WithinGroup: "this expression",
    exp.Rollup: "expressions",
    **dict.fromkeys([exp.Localtime, exp.Localtimestamp], ""),
}
NODES: dict[str, dict[type[Node], str]] = {
    SQLITE.title: {**COMMON_NODES, exp.Filter: "this expression", exp.Collate: "this expression"},
    POSTGRESQL.title: {
        **COMMON_NODES,
        **SERVER_NODES,
        **dict.fromkeys([exp.Cube, exp.GroupingSets, exp.Array], "expressions"),
        **dict.fromkeys([exp.ByteString, exp.RawString], "this"),
        exp.Filter: "this expression",
        exp.Bracket: "this expressions source_offset",
        exp.Lateral: "this alias",
        exp.Unnest: "expressions alias",
    },
    MARIADB.title: {
        **COMMON_NODES,
        **SERVER_NODES,
        exp.GroupConcat: "this separator",
        exp.Concat: "expressions safe",
    },
}

LOCAL_ALREADY = "Times are in the user's zone already, so leave the conversion out."
# What to write instead of a node, or of a part of one.
INSTEAD: dict[type[Node] | str, str] = {
    exp.AtTimeZone: LOCAL_ALREADY,
    exp.Filter: "Write sum(CASE WHEN condition THEN 1 ELSE 0 END).",
    exp.ILike: "Write LIKE.",
    exp.RegexpLike: "Write LIKE or GLOB.",
    exp.JSONExtract: "Write json_extract(x, '$.key').",
    exp.JSONExtractScalar: "Write json_value(x, '$.key').",
    exp.StrPosition: "Write instr(text, part).",
    exp.Kwarg: "Give the arguments without names.",
    **dict.fromkeys([exp.Placeholder, exp.Parameter], "Write the value itself."),
    "db": "Name a table or a column without a schema.",
    "field": "Put a list or a SELECT in brackets after IN.",
    "method": "Write JOIN ... ON.",
    "order": "Write SELECT * FROM (...) t ORDER BY.",
    "qualify": "Put the window function in a subquery, and filter outside it.",
}
# These have a syntax of their own between their brackets.
SPECIAL_CALLS = {"CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM"}
INFIX = "infix"  # Marks a NOT that was written inside its operand, as in `x NOT IN y`.
ARROWS = {TokenType.ARROW: exp.JSONExtract, TokenType.DARROW: exp.JSONExtractScalar}


def parse(sql: str, dialect: SqlDialect) -> Node:
    tree = _tree(sql, dialect)
    operators, nodes = OPERATORS[dialect.title], NODES[dialect.title]
    for node in tree.walk():
        parts = OPERATOR_PARTS if type(node) in operators else nodes.get(type(node))
        if parts is None:
            instead = INSTEAD.get(type(node), f"Use plain {dialect.title} syntax. {dialect.advice}")
            raise bad_query(f"{node.key.upper()} is not available, in: {as_text(node, dialect)}. {instead}")
        for part, value in node.args.items():
            if value not in (None, False, []) and part not in parts.split():
                instead = INSTEAD.get(part, "Leave it out.")
                raise bad_query(f"{part.strip('_').upper()} is not available, in: {as_text(node, dialect)}. {instead}")
    return tree


def as_text(node: Node, dialect: SqlDialect) -> str:
    """A part of the query, for a message or a heading. It is never run."""
    try:
        text = node.sql(
            dialect.grammar, comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.IGNORE
        )
    except (LookupError, AttributeError, TypeError, ValueError):  # sqlglot parses some nonsense that it cannot write.
        return node.key.upper()
    return text if len(text) <= 80 else f"{text[:77]}..."


def _tree(sql: str, dialect: SqlDialect) -> Node:
    if len(sql) > MAX_CHARACTERS:
        raise bad_query(f"The query has more than {MAX_CHARACTERS} characters. Write a shorter one.")
    grammar = sqlglot.Dialect.get_or_raise(dialect.grammar)
    try:
        tokens = grammar.tokenize(sql)
        kinds = [token.token_type for token in tokens]
        # Asked before parsing, since sqlglot logs the text of a statement that it does not know.
        if not kinds or kinds[0] not in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN):
            raise bad_query("Only a SELECT can be run. Start with SELECT or WITH.")
        while kinds[-1] == TokenType.SEMICOLON:
            kinds.pop()
        if TokenType.SEMICOLON in kinds:
            raise bad_query("Send one SELECT at a time.")
        if dialect is MARIADB and TokenType.DPIPE in kinds:
            raise bad_query("In MariaDB || does not join texts. Write concat(a, b), or OR.")
        tree = _parser(dialect.title, dialect.grammar)(dialect=grammar, max_nodes=MAX_NODES).parse(tokens, sql)[0]
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        if first.get("highlight") is None:
            raise bad_query(f"The query cannot be read: {error}. Write a simpler one.") from None
        place = f"{first['start_context'][-40:]}{first['highlight']}"
        problem = first["description"].partition(" but got <")[0].partition(" for <class")[0]
        hint = "If a name is also a keyword, quote it."
        raise bad_query(f"This is not valid {dialect.title}, at the end of: {place}. {problem}. {hint}") from None
    except (SqlglotError, ValueError):
        raise bad_query("The query cannot be read. Check its numbers, and close every quote and comment.") from None
    if not isinstance(tree, exp.Query):
        raise bad_query("Only a SELECT can be run.")
    return tree


@cache
def _parser(title: str, grammar: str) -> type[Parser]:
    """A parser that keeps calls, JSON paths and each NOT as written. sqlglot would rewrite them to translate them."""
    base = sqlglot.Dialect.get_or_raise(grammar).parser_class
    special = SPECIAL_CALLS | ({"GROUP_CONCAT"} if title == MARIADB.title else set())
    overrides = {
        "FUNCTIONS": {},
        "FUNCTION_PARSERS": {name: base.FUNCTION_PARSERS[name] for name in special},
        "NO_PAREN_FUNCTION_PARSERS": {name: base.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")},
        # In LIMIT, sqlglot would take % for "percent", which none of our databases has.
        "_parse_term": lambda self, parse_mod=True: base._parse_term(self),
        # It would take `f(x -> 'key')` for a lambda, which none of them has either.
        "LAMBDAS": {TokenType.FARROW: base.LAMBDAS[TokenType.FARROW]},
        "_negate_range": _negated,
    }
    for table in ("COLUMN_OPERATORS", "CONCAT_OPERATORS", "JSON_OPERATORS"):
        operators = getattr(base, table, {})
        overrides[table] = operators | {token: partial(_arrow, ARROWS[token]) for token in ARROWS if token in operators}
    return type("LiteralParser", (base,), overrides)


def _negated(parser: Parser, node: Node) -> Node:
    negation = exp.Not(this=node)
    negation.meta[INFIX] = True
    return negation


def _arrow(kind: type[Node], parser: Parser, document: Node, path: Node) -> Node:
    return parser.expression(kind(this=document, expression=path, only_json_types=True))
