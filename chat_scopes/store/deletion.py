"""Deletes conversations. Queries grow by batch, not by row, and only one batch is in memory."""

from collections.abc import Collection
from typing import Any

from django.db.models import F, QuerySet

from chat_scopes.models import AnswerRating, Conversation, Job, Message, StoredFile, Summary, Task, Turn
from chat_scopes.store import locking
from chat_scopes.store.database import BATCH, atomic, key_batches


def remove(conversations: QuerySet[Conversation]) -> int:
    """Delete these conversations, whoever owns them. A runner notices at its next write."""
    removed = 0
    for keys in key_batches(conversations):
        with atomic():
            Conversation.objects.filter(pk__in=keys).update(version=F("version") + 1)
            # They are locked now. Until then, one may have changed so that it no longer matches.
            matching = dict(conversations.filter(pk__in=keys).values_list("pk", "uuid"))
            empty(matching)
            delete_rows(Task.objects.filter(conversation__in=matching))
            delete_rows(Conversation.objects.filter(pk__in=matching))
            for uuid in matching.values():
                locking.announce(uuid, locking.DELETED)
        removed += len(matching)
    return removed


def empty(locked: Collection[int]) -> None:
    """Delete all that was said in these conversations."""
    # A live turn's runner then fails its next write, which could add rows among those that are being deleted.
    Turn.objects.filter(live_for__in=locked).update(status=Turn.Status.STOPPED)
    for table in (Summary, AnswerRating, Job, Message, Turn, StoredFile):
        delete_rows(table.objects.filter(conversation__in=locked))


def delete_rows(rows: QuerySet[Any]) -> None:
    table = rows.model
    needed = ["pk", "forms", "owner"] if table is StoredFile else ["pk"]  # A file's `post_delete` reads these.
    while keys := list(rows.values_list("pk", flat=True)[:BATCH]):
        table.objects.filter(pk__in=keys).only(*needed).delete()
        if len(keys) < BATCH:
            break
