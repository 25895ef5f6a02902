"""Fills in the account and the cost of rows that were written without them. Every step can be repeated."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from chat_scopes.models import Conversation, Usage
from chat_scopes.policy import accounts
from chat_scopes.policy.scopes import NO_OBJECT, ModelKind, all_kinds
from chat_scopes.store import figures, usage
from chat_scopes.store.database import atomic
from chat_scopes.values.context import TokenUsage

BATCH = 500


class Outcome(NamedTuple):
    filled: int
    left: int


def conversation_accounts() -> Outcome:
    return _accounts(Conversation.objects.filter(account=""), "owner_id", without_object=False)


def usage_accounts(*, without_object: bool = False) -> Outcome:
    """With `without_object`, `ACCOUNT` is given None in place of an object that has been deleted."""
    return _accounts(Usage.objects.filter(account=""), "user_id", without_object=without_object)


def costs() -> Outcome:
    """Price each row by its model's name alone, since its provider is not stored."""
    unpriced, filled = Usage.objects.filter(cost=None), 0
    counts = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    for batch in _batches(unpriced):
        for row in batch:
            used = TokenUsage(model=row.model, **{name: getattr(row, name) for name in counts})
            row.cost = usage.cost_of(used, row.created_at)
        if priced := [row for row in batch if row.cost is not None]:
            with atomic():
                filled += Usage.objects.bulk_update(priced, ["cost"])
                figures.forget()
    return Outcome(filled, unpriced.count())


def _accounts(blank: QuerySet[Any], user_column: str, *, without_object: bool) -> Outcome:
    filled = 0
    for batch in _batches(blank):
        alike: dict[tuple[Any, str, str], list[int]] = {}
        for row in batch:
            alike.setdefault((getattr(row, user_column), row.kind, row.scope_key), []).append(row.pk)
        # The host's hook runs before the transaction, so that it holds up no other writer.
        named = [(_account(*about, without_object=without_object), keys) for about, keys in alike.items()]
        if known := [(account, keys) for account, keys in named if account]:
            with atomic():
                filled += sum(blank.filter(pk__in=keys).update(account=account) for account, keys in known)
                figures.forget()
    return Outcome(filled, blank.count())


def _account(user_id: Any, kind: str, key: str, *, without_object: bool) -> str:
    """Neither `ACCESS` nor being active matters here: what a user spent is still their account's."""
    user = get_user_model()._base_manager.filter(pk=user_id).first()
    if user is None:
        return ""
    scope = _scope(kind, key)
    return accounts.name_for(user, scope) if scope is not None or key == NO_OBJECT or without_object else ""


def _scope(kind: str, key: str) -> Any:
    wired = next((each for each in all_kinds() if each.name == kind), None)
    try:
        return wired.model._base_manager.filter(pk=key).first() if isinstance(wired, ModelKind) else None
    except (ValidationError, ValueError):  # The kind was wired to another model then.
        return None


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:BATCH]):
        yield batch
        last = batch[-1].pk
