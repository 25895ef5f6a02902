"""Deletes conversations with the object that they are about, and with their owner. `apps.py` connects these.

Django sends `pre_delete` for all the objects of one deletion, then deletes their rows, and then sends `post_delete` for
each. So the first `post_delete` can deal with them all. Libraries for soft deletion send the same signals for a row
that stays, so a signal alone deletes nothing.
"""

import threading
from collections import defaultdict
from functools import partial
from typing import Any

from django.db import router, transaction
from django.db.models import Model

from chat_scopes.models import Allowance, Conversation, SignOut, StoredFile, Usage, database_alias
from chat_scopes.policy.scopes import model_kinds
from chat_scopes.service.sharing import erase_from_shared
from chat_scopes.store import deletion, scope_rows
from chat_scopes.store.database import batches


class _Deleting(threading.local):
    """The keys of the objects that this thread is deleting, by model."""

    def __init__(self) -> None:
        self.announced: defaultdict[type[Model], set[str]] = defaultdict(set)
        self.dealt_with: defaultdict[type[Model], set[str]] = defaultdict(set)


_deleting = _Deleting()


def note_scope(sender: type[Model], instance: Model, **kwargs: Any) -> None:
    key = _key(instance)
    _deleting.announced[sender].add(key)
    _deleting.dealt_with[sender].discard(key)


def forget_scope(sender: type[Model], instance: Model, using: str | None = None, **kwargs: Any) -> None:
    key = _key(instance)
    if key in _deleting.dealt_with[sender]:
        _deleting.dealt_with[sender].remove(key)
        return
    announced = _deleting.announced.pop(sender, set()) | {key}
    home = router.db_for_write(sender)
    if using not in (None, home):  # It was a copy, such as in an archive, and the object lives on.
        return
    # A row also stays if it was announced by a deletion that failed, or by one that this one is nested in.
    gone = announced - scope_rows.existing(sender, announced).keys()
    _deleting.dealt_with[sender] |= gone - {key}
    # Django sends this for each table that loses a row, so deleting a child with `keep_parents` spares the parent's.
    kinds = [kind.name for kind in model_kinds() if kind.model._meta.concrete_model is sender._meta.concrete_model]
    remove = partial(_remove_about, kinds, list(gone))
    if home == database_alias():
        remove()
    else:  # Our database would not roll back with the object's, so wait until the object is really gone.
        transaction.on_commit(remove, using=home)


def forget_owner(instance: Model, using: str | None = None, **kwargs: Any) -> None:
    """Receives a user's `pre_delete`, and does the work of `models.cascade_in_batches`.

    A foreign key makes conversations go before their owner's row, so we cannot look whether that stays. But only
    Django's own deletion sends an `origin`.
    """
    if "origin" in kwargs and using == database_alias():
        for table in (Allowance, SignOut):  # A turn that begins also locks the allowance before its conversation.
            table.objects.filter(user=instance.pk).delete()
        erase_from_shared(instance.pk)
        deletion.remove(Conversation.objects.filter(owner=instance.pk))
        deletion.delete_rows(StoredFile.objects.filter(owner=instance.pk))
        Usage.objects.filter(user=instance.pk).update(scope_key="")  # It may name the person, as their profile's does.


def _key(instance: Model) -> str:
    return str(instance._meta.pk.to_python(instance.pk))


def _remove_about(kinds: list[str], scope_keys: list[str]) -> None:
    for keys in batches(scope_keys):
        deletion.remove(Conversation.objects.filter(kind__in=kinds, scope_key__in=keys))
        deletion.delete_rows(StoredFile.objects.filter(kind__in=kinds, scope_key__in=keys))  # Unsent uploads.
