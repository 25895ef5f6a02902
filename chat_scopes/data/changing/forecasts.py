"""Whether a row will stay in an access rule, found out without writing it. Closing a ticket often takes it out.

Django has no public way to rewrite a filter, so this module alone edits `QuerySet.query`. Tests guard what it assumes.
"""

import re
from copy import copy
from typing import Any

from django.db.models import QuerySet, Value
from django.db.models.expressions import Col
from django.db.models.lookups import Exact
from django.db.models.sql import Query

from chat_scopes.data.changing.plans import Plan
from chat_scopes.data.tables import each_once


def surely_stays_in(rule: QuerySet[Any], plan: Plan) -> bool:
    """A condition on an altered column gets its new value. One that reads it in another way is taken to fail."""
    rule = rule.all()
    columns = {field: plan.after[field.name] for field in plan.altered if not field.many_to_many}
    links = [field.remote_field.through._meta.db_table for field in plan.altered if plan.unlinks(field)]
    joined: set[str] = set()  # The aliases of the tables that are reached through an altered relation.
    for alias, join in rule.query.alias_map.items():
        if join.parent_alias in joined or getattr(join, "join_field", None) in columns or join.table_name in links:
            joined.add(alias)

    def is_altered(part: Any) -> bool:
        if isinstance(part, Query):
            words = set(re.findall(r"\w+", str(part)))
            named = [{field.model._meta.db_table, field.column} for field in columns] + [{each} for each in links]
            return any(names <= words for names in named)
        return isinstance(part, Col) and (part.alias in joined or part.target in columns)

    def rewritten(node: Any, is_negated: bool) -> Any:
        node, column = copy(node), getattr(node, "lhs", None)
        if hasattr(node, "children"):
            node.children = [rewritten(child, is_negated != node.negated) for child in node.children]
            return node
        if isinstance(column, Col) and column.alias == column.target.model._meta.db_table and column.target in columns:
            node.lhs = Value(columns[column.target], output_field=column.target)
        is_unknown = hasattr(node, "flatten") and any(map(is_altered, node.flatten()))
        return Exact(Value(1), int(is_negated)) if is_unknown else node

    rule.query.where = rewritten(rule.query.where, False)
    return each_once(plan.editor.table.model, rule).filter(pk=plan.row.pk).exists()
