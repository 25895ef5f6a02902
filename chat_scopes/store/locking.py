"""Transactions that behave alike on SQLite, PostgreSQL and MariaDB."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Model

from chat_scopes.models import Conversation
from chat_scopes.streaming import bus
from chat_scopes.values.errors import denied

TRACKED = ("title", "title_is_custom", "updated_at", "version", "epoch", "head_id", "length", "queued")

_sqlite_writer = threading.Lock()


def _after_fork() -> None:
    global _sqlite_writer
    _sqlite_writer = threading.Lock()


os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def atomic() -> Iterator[None]:
    """Start it with a write: SQLite waits for its lock then, but fails at once when a reader turns writer."""
    # SQLite makes a second writer sleep and poll, so this process's writers queue here instead. Inside a host's
    # transaction, which may hold the database already, queueing would deadlock.
    queue = connection.vendor == "sqlite" and not connection.in_atomic_block
    with ExitStack() as place:
        if queue:
            place.enter_context(_sqlite_writer)
        with transaction.atomic():
            if queue:
                transaction.on_commit(place.close)  # Ahead of the callbacks that run host code.
            yield


def free(table: type[Model], *keys: Any) -> Collection[Any]:
    """Of these rows, those that no other transaction holds. Work that serves everyone must not wait for one."""
    if not connection.features.has_select_for_update_skip_locked:
        return keys
    # Django locks only inside a transaction, and a process that froze in there would hold the rows itself.
    sql, parameters = table._base_manager.filter(pk__in=keys).values_list("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} {connection.ops.for_update_sql(skip_locked=True)}", parameters)
        return [key for (key,) in cursor]


def after_commit(callback: Callable[[], Any]) -> None:
    transaction.on_commit(lambda: callback(), robust=True)


def announce(conversation: Conversation, version: int) -> None:
    after_commit(lambda: bus.announce(bus.Changed(str(conversation.uuid), version)))


def lock(conversation_id: int) -> Conversation:
    """Take the conversation's next version, which locks its row until the transaction ends."""
    if not Conversation.objects.filter(pk=conversation_id).update(version=F("version") + 1):
        raise denied()
    return Conversation.objects.get(pk=conversation_id)


@contextmanager
def tracking(conversation: Conversation) -> Iterator[Conversation]:
    """Save what the block changes on a locked conversation, and tell its followers."""
    before = {name: getattr(conversation, name) for name in TRACKED}
    yield conversation
    if changed := {name: now for name in TRACKED if (now := getattr(conversation, name)) != before[name]}:
        Conversation.objects.filter(pk=conversation.pk).update(**changed)
    announce(conversation, conversation.version)


@contextmanager
def changing(conversation_id: int) -> Iterator[Conversation]:
    with atomic(), tracking(lock(conversation_id)) as conversation:
        yield conversation
