"""Deletes conversations with the object that they are about, and with their owner. `apps.py` connects these.

Django sends `pre_delete` for all the objects of one deletion, then deletes their rows, and then sends `post_delete` for
each. So the first `post_delete` can deal with them all.
"""

import threading
from collections import defaultdict
from functools import partial
from typing import Any

from django.db import router, transaction
from django.db.models import Model

from chat_scopes.models import Conversation, StoredFile, database_alias
from chat_scopes.policy.scopes import model_kinds
from chat_scopes.store import deletion
from chat_scopes.store.database import batches


class _Deleting(threading.local):
    """The keys of the objects that this thread is deleting, by model."""

    def __init__(self) -> None:
        self.announced: defaultdict[type[Model], set[Any]] = defaultdict(set)
        self.dealt_with: defaultdict[type[Model], set[Any]] = defaultdict(set)


_deleting = _Deleting()


def note_scope(sender: type[Model], instance: Model, **kwargs: Any) -> None:
    key = sender._meta.pk.to_python(instance.pk)
    _deleting.announced[sender].add(key)
    _deleting.dealt_with[sender].discard(key)


def forget_scope(sender: type[Model], instance: Model, using: str, **kwargs: Any) -> None:
    key = sender._meta.pk.to_python(instance.pk)
    if key in _deleting.dealt_with[sender]:
        _deleting.dealt_with[sender].remove(key)
        return
    others = _deleting.announced.pop(sender, set()) - {key}
    if using != router.db_for_write(sender):  # It was a copy, such as in an archive, and the object lives on.
        return
    # Some may have been announced by a deletion that failed, or by one that this one is nested in.
    for keys in batches(list(others)):
        others -= set(sender._base_manager.using(using).filter(pk__in=keys).values_list("pk", flat=True))
    _deleting.dealt_with[sender] |= others
    # Django sends this for each table that loses a row, so deleting a child with `keep_parents` spares the parent's.
    kinds = [kind.name for kind in model_kinds() if kind.model._meta.concrete_model is sender._meta.concrete_model]
    remove = partial(_remove_about, kinds, [str(gone) for gone in (key, *others)])
    if using == database_alias():
        remove()
    else:  # Our database would not roll back with the object's, so wait until the object is really gone.
        transaction.on_commit(remove, using=using)


def forget_owner(instance: Model, using: str, **kwargs: Any) -> None:
    """Receives a user's `pre_delete`, and does the work of `models.cascade_in_batches`."""
    if using == database_alias():
        deletion.remove(Conversation.objects.filter(owner=instance.pk))
        deletion.delete_rows(StoredFile.objects.filter(owner=instance.pk))


def _remove_about(kinds: list[str], scope_keys: list[str]) -> None:
    for keys in batches(scope_keys):
        deletion.remove(Conversation.objects.filter(kind__in=kinds, scope_key__in=keys))
        deletion.delete_rows(StoredFile.objects.filter(kind__in=kinds, scope_key__in=keys))  # Unsent uploads.
