"""Finds, reads and erases the rows that hold one user's personal data."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from chat_scopes.models import (
    Allowance,
    ChatModel,
    Conversation,
    Job,
    Message,
    MessageFile,
    SignOut,
    StoredFile,
    Summary,
    Task,
    Turn,
    Usage,
)
from chat_scopes.store.database import atomic, key_batches

Table = type[ChatModel]

# The tables with personal data, each with the lookup that leads to the user. A test fails on a table that is left out.
OWNER_OF: dict[Table, str] = {
    Conversation: "owner",
    Message: "conversation__owner",
    Turn: "conversation__owner",
    Job: "conversation__owner",
    Task: "owner",
    Summary: "conversation__owner",
    StoredFile: "owner",
    MessageFile: "file__owner",
    Usage: "user",
    Allowance: "user",
    SignOut: "user",
}
# What is exported with a conversation: its name there, its table, and the lookup that leads to the conversation.
IN_A_CONVERSATION: list[tuple[str, Table, str]] = [
    ("messages", Message, "conversation"),
    ("message_files", MessageFile, "message__conversation"),
    ("turns", Turn, "conversation"),
    ("jobs", Job, "conversation"),
    ("tasks", Task, "conversation"),
    ("summaries", Summary, "conversation"),
]
# Columns that are exported only on request. They may hold the site's instructions, and what TOOL_VIEW hides.
INTERNAL: dict[Table, set[str]] = {Turn: {"history", "error_cause"}, Summary: {"text"}}
# Never exported: it is a copy of the text, for search.
COPIES: dict[Table, set[str]] = {Message: {"folded_text"}}


def held(table: Table, user: Any) -> QuerySet[Any]:
    if user.pk is None:  # As a filter, None would match the usage of everyone who was erased or deleted.
        raise ValueError("The user has no primary key: they are anonymous, unsaved or already deleted.")
    return table.objects.filter(**{OWNER_OF[table]: user.pk})


def exported(rows: QuerySet[Any], *, internal: bool = False) -> Iterator[dict[str, Any]]:
    """Every column but those named above, so that one which is added later is exported too."""
    table = rows.model
    left_out = COPIES.get(table, set()) | (set() if internal else INTERNAL.get(table, set()))
    columns = [field.attname for field in table._meta.concrete_fields if field.name not in left_out]
    for keys in key_batches(rows):
        yield from rows.filter(pk__in=keys).order_by("pk").values(*columns)


def in_conversation(conversation_id: int, *, internal: bool) -> dict[str, list[dict[str, Any]]]:
    return {
        name: list(exported(table.objects.filter(**{lookup: conversation_id}), internal=internal))
        for name, table, lookup in IN_A_CONVERSATION
    }


def erase_outside_conversations(user: Any) -> None:
    """Delete the user's other rows, and take their name off their usage."""
    # The allowance goes before the usage. Without it, a request that ends late is charged to the account alone.
    with atomic():
        for table in (Allowance, SignOut, StoredFile):
            held(table, user).delete()
    for keys in key_batches(held(Usage, user)):
        with atomic():  # The object's key may name the person too, as that of their profile does.
            Usage.objects.filter(pk__in=keys).update(user=None, scope_key="")
