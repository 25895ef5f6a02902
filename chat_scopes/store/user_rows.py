"""Finds, reads and erases the rows that hold one user's personal data."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from chat_scopes.models import (
    Allowance,
    AnswerRating,
    ChatModel,
    Conversation,
    HandOver,
    Job,
    Member,
    Message,
    MessageFile,
    SignOut,
    StoredFile,
    Summary,
    Task,
    Turn,
    Usage,
)
from chat_scopes.store import departures
from chat_scopes.store.database import atomic, batches, key_batches

Table = type[ChatModel]

# The tables with personal data, each with the lookups that lead to the user. A test fails on a table that is left out.
OWNER_OF: dict[Table, tuple[str, ...]] = {
    Conversation: ("owner",),
    Member: ("user",),
    HandOver: ("requested_by", "taken_by"),
    Message: ("author", "turn__actor"),
    AnswerRating: ("user",),
    Turn: ("actor",),
    Job: ("turn__actor",),
    Task: ("owner",),
    Summary: ("actor",),
    StoredFile: ("owner",),
    MessageFile: ("file__owner",),
    Usage: ("user",),
    Allowance: ("user",),
    SignOut: ("user",),
}
# What is exported with a conversation: its name there, its table, and the lookup that leads to the conversation.
IN_A_CONVERSATION: list[tuple[str, Table, str]] = [
    ("messages", Message, "conversation"),
    ("message_files", MessageFile, "message__conversation"),
    ("ratings", AnswerRating, "conversation"),
    ("members", Member, "conversation"),
    ("hand_overs", HandOver, "conversation"),
    ("turns", Turn, "conversation"),
    ("jobs", Job, "conversation"),
    ("tasks", Task, "conversation"),
    ("summaries", Summary, "conversation"),
]
# Columns that are exported only on request. They may hold the site's instructions, and what TOOL_VIEW hides.
INTERNAL: dict[Table, set[str]] = {Turn: {"history", "error_cause"}, Job: {"query"}, Summary: {"text"}}
# Never exported: they are copies of the parts, for search.
COPIES: dict[Table, set[str]] = {Message: {"folded_text", "folded_lookups", "cards_edition"}}


def held(table: Table, user: Any) -> QuerySet[Any]:
    if user.pk is None:  # As a filter, None would match the usage of everyone who was erased or deleted.
        raise ValueError("The user has no primary key: they are anonymous, unsaved or already deleted.")
    return table.objects.filter(Q(*((lookup, user.pk) for lookup in OWNER_OF[table]), _connector=Q.OR))


def exported(rows: QuerySet[Any], *, internal: bool = False) -> Iterator[dict[str, Any]]:
    """Every column but those named above, so that one which is added later is exported too."""
    table = rows.model
    left_out = COPIES.get(table, set()) | (set() if internal else INTERNAL.get(table, set()))
    columns = [field.attname for field in table._meta.concrete_fields if field.name not in left_out]
    for keys in key_batches(rows):
        yield from rows.filter(pk__in=keys).order_by("pk").values(*columns)


def conversations(user: Any) -> Iterator[dict[str, Any]]:
    """The user's own, and then just the names of those of others in which they have had a part."""
    yield from exported(held(Conversation, user))
    for keys in batches(sorted(departures.shared_by(user.pk))):
        others = Conversation.objects.filter(pk__in=keys).exclude(owner=user.pk)
        yield from map(dict, others.order_by("pk").values("id", "uuid", "kind", "scope_key"))


def in_conversation(user: Any, conversation_id: int, *, internal: bool) -> dict[str, list[dict[str, Any]]]:
    """The user's own rows. What other members wrote or looked up is theirs."""
    own = {
        name: list(exported(held(table, user).filter(**{lookup: conversation_id}), internal=internal))
        for name, table, lookup in IN_A_CONVERSATION
    }
    decided = departures.decided_as_approver(user.pk).filter(conversation=conversation_id).order_by("pk")
    return own | {"decisions": list(map(dict, decided.values("name", "approved", "denial_reason", "decided_at")))}


def erase_outside_conversations(user: Any) -> None:
    """Delete the user's other rows, and take their name off their usage."""
    # The allowance goes before the usage. Without it, a request that ends late is charged to the account alone.
    with atomic():
        for table in (Allowance, SignOut, StoredFile):
            held(table, user).delete()
    for keys in key_batches(held(Usage, user)):
        with atomic():  # The object's key may name the person too, as that of their profile does.
            Usage.objects.filter(pk__in=keys).update(user=None, scope_key="")
