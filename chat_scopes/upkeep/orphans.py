"""Deletes the conversations whose object went without Django's signals: by raw SQL, or by the database's own cascade.

A conversation is marked when its object is found to have no row, and deleted if it still has none a week later. That
leaves time to restore the row. Whenever it is unclear whether the row is gone, the conversation stays.
"""

import logging
import random
from datetime import timedelta

from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from chat_scopes.models import Conversation, StoredFile, Usage
from chat_scopes.policy.scopes import ModelKind, model_kinds
from chat_scopes.store import deletion, scope_rows
from chat_scopes.store.database import atomic, batches, unlocked

logger = logging.getLogger("chat_scopes")

GRACE = timedelta(days=7)
CHECKED_PER_ROUND = 5000
DELETED_PER_ROUND = 1000


def sweep() -> int:
    """One round of upkeep, whose work is bounded however many conversations there are. Returns how many it deleted."""
    marked = Conversation.objects.filter(orphaned_at__isnull=False)
    sample = _some_of(Conversation.objects.all()) | _some_of(marked)
    deleted = 0
    for kind in model_kinds():
        try:
            _check(kind, [conversation for conversation in sample if conversation.kind == kind.name])
            deleted += _delete_due(kind)
        except Exception:  # The table may be missing, or in a database that is down. Other kinds go on.
            logger.exception("upkeep could not check which objects of the kind %s still exist", kind.name)
    return deleted


def _some_of(conversations: QuerySet[Conversation]) -> set[Conversation]:
    """A stretch that starts at a random place and wraps around. Rounds thus cover all rows, and share no cursor."""
    ends = conversations.aggregate(first=Min("pk", default=1), last=Max("pk", default=1))
    start = random.randint(ends["first"], ends["last"])
    rows = conversations.only("kind", "scope_key", "orphaned_at").order_by("pk")
    later = list(rows.filter(pk__gte=start)[:CHECKED_PER_ROUND])
    return {*later, *rows.filter(pk__lt=start)[: CHECKED_PER_ROUND - len(later)]}


def _check(kind: ModelKind, conversations: list[Conversation]) -> None:
    """Mark those whose object has no row, and unmark those whose row has come back."""
    keys = {conversation.scope_key for conversation in conversations}
    found = scope_rows.existing(kind.model, keys)
    missing = {key for key in keys - found.keys() if scope_rows.could_be_key(kind.model, key)}
    _mark([each.pk for each in conversations if each.scope_key in missing and not each.orphaned_at], orphaned=True)
    _mark([each.pk for each in conversations if each.scope_key not in missing and each.orphaned_at], orphaned=False)
    for key, spelling in found.items():
        if spelling != key:  # The host's table takes both for one key, and ours do not.
            with atomic():
                for table in (Conversation, StoredFile, Usage):
                    table.objects.filter(kind=kind.name, scope_key=key).update(scope_key=spelling)


def _delete_due(kind: ModelKind) -> int:
    due = Conversation.objects.filter(kind=kind.name, orphaned_at__lte=timezone.now() - GRACE, live_turn=None)
    deleted = 0
    for conversation in due.select_related("owner").order_by("orphaned_at")[:DELETED_PER_ROUND]:
        if _is_gone(kind, conversation):
            deleted += deletion.remove(due.filter(pk__in=unlocked(Conversation, conversation.pk)))
        else:
            _mark([conversation.pk], orphaned=False)
    if deleted:
        logger.info("upkeep deleted %d conversations of the kind %s whose objects are gone", deleted, kind.name)
    return deleted


def _is_gone(kind: ModelKind, conversation: Conversation) -> bool:
    """The last look. It also goes through `ACCESS`, which may know of a database or a tenant that upkeep does not."""
    owner, key = conversation.owner, conversation.scope_key
    if not scope_rows.could_be_key(kind.model, key) or kind.find(owner, key) is not None:
        return False
    return not any(scope_rows.existing(kind.model, [key], using) for using in (None, kind.accessible(owner).db))


def _mark(conversation_ids: list[int], *, orphaned: bool) -> None:
    for ids in batches(conversation_ids):
        rows = Conversation.objects.filter(pk__in=unlocked(Conversation, *ids))
        with atomic():
            rows.update(orphaned_at=timezone.now() if orphaned else None)
