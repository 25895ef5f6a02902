"""Moves what is stored under a kind's old name to its new one."""

from dataclasses import dataclass

from django.db.models import QuerySet

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, StoredFile, Usage
from chat_scopes.policy.scopes import NO_OBJECT, Kind, ModelKind, get_kind
from chat_scopes.store import scope_rows
from chat_scopes.store.database import atomic, key_batches


class CannotMove(Exception):
    """Its message says why."""


@dataclass(frozen=True, kw_only=True)
class Moved:
    conversations: int
    files: int
    usage_rows: int


def move(old: str, new: str) -> Moved:
    """Move a batch at a time, so that the site can serve meanwhile. A run that was cut off can be repeated."""
    _refuse_mistakes(old, new)
    # Files go first, so that a conversation that has been moved can open them.
    files = _move_rows(StoredFile.objects.filter(kind=old), new)
    conversations = 0
    for keys in key_batches(Conversation.objects.filter(kind=old)):
        batch = Conversation.objects.filter(pk__in=keys)
        with atomic():
            batch.filter(first_kind="").update(first_kind=old)
            conversations += batch.update(kind=new, orphaned_at=None)
    return Moved(conversations=conversations, files=files, usage_rows=_move_rows(Usage.objects.filter(kind=old), new))


def _move_rows(rows: QuerySet[StoredFile] | QuerySet[Usage], new: str) -> int:
    return sum(rows.filter(pk__in=keys).update(kind=new) for keys in key_batches(rows))


def _refuse_mistakes(old: str, new: str) -> None:
    wired = conf().SCOPES
    if new not in wired:
        raise CannotMove(f"SCOPES has no kind {new!r}. Rename the kind in your settings first.")
    if old == new:
        raise CannotMove("The two names are the same.")
    if not any(table.objects.filter(kind=old).exists() for table in (Conversation, StoredFile, Usage)):
        stored = ", ".join(Conversation.objects.order_by("kind").values_list("kind", flat=True).distinct())
        raise CannotMove(f"Nothing is stored under {old!r}. Conversations have these kinds: {stored or 'none'}.")
    target = get_kind(new)
    keys = list(Conversation.objects.filter(kind=old).order_by("-pk").values_list("scope_key", flat=True)[:100])
    wired_to_another = old in wired and _table(get_kind(old)) is not _table(target)
    if wired_to_another or (keys and not any(_fits(target, key) for key in keys)):
        raise CannotMove(f"The conversations of {old!r} are about another model than those of {new!r}.")


def _table(kind: Kind) -> type | None:
    return kind.model._meta.concrete_model if isinstance(kind, ModelKind) else None


def _fits(kind: Kind, key: str) -> bool:
    return scope_rows.could_be_key(kind.model, key) if isinstance(kind, ModelKind) else key == NO_OBJECT
