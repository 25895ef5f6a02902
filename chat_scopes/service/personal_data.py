"""All that is held on one user: exporting it and erasing it.

These calls are an operator's. They ask neither `ACCESS` nor whether the user is active.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet
from django.utils import timezone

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
from chat_scopes.service.stopping import stop
from chat_scopes.store import deletion, storage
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
IN_A_CONVERSATION: dict[str, Table] = {
    "messages": Message,
    "turns": Turn,
    "jobs": Job,
    "tasks": Task,
    "summaries": Summary,
}
# Columns that are exported only on request. They may hold the site's instructions, and what TOOL_VIEW hides.
INTERNAL: dict[Table, set[str]] = {Turn: {"history", "error_cause"}, Summary: {"text"}}
# Never exported: it is a copy of the text, for search.
COPIES: dict[Table, set[str]] = {Message: {"folded_text"}}


@dataclass(frozen=True, kw_only=True)
class Exported:
    """`missing_files` counts those of `files` whose bytes the storage has lost."""

    conversations: int
    files: int
    missing_files: int


@dataclass(frozen=True, kw_only=True)
class Erased:
    """`pending_files` counts what the storage may still have, also of earlier deletions. Upkeep goes on trying."""

    conversations: int
    files: int
    pending_files: int


def export_user(user: Any, target: str | PathLike[str] | IO[bytes], *, internal: bool = False) -> Exported:
    """Write a ZIP archive to a path or a binary file. One conversation at a time is held in memory."""
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        written = 0
        for row in _rows(_held(Conversation, user)):
            related = {
                name: list(_rows(table.objects.filter(conversation=row["id"]), internal=internal))  # type: ignore[misc]
                for name, table in IN_A_CONVERSATION.items()
            }
            archive.writestr(f"conversations/{row['uuid']}.json", _json(row | related, indent=1))
            written += 1
        # The pieces of a backend's state belong to the model's own history.
        files = [
            _copy_file(row, archive) for row in _rows(_held(StoredFile, user)) if internal or "original" in row["forms"]
        ]
        archive.writestr("files.json", _json(files, indent=1))
        with archive.open("usage.jsonl", "w", force_zip64=True) as lines:
            lines.writelines(_json(row) + b"\n" for row in _rows(_held(Usage, user)))
        about = {
            "id": user.pk,
            "username": user.get_username(),
            "exported_at": timezone.now(),
            "allowance": list(_rows(_held(Allowance, user))),
            "sign_outs": list(_rows(_held(SignOut, user))),
        }
        archive.writestr("user.json", _json(about, indent=1))
    return Exported(conversations=written, files=len(files), missing_files=sum(not file["path"] for file in files))


def erase_user(user: Any) -> Erased:
    """Delete the user's conversations and files, and take their name off their usage. It is safe to repeat."""
    owned, files = _held(Conversation, user), _held(StoredFile, user)
    for conversation in owned.filter(live_turn__isnull=False):
        stop(conversation, "erased")
    stored = [{saved["name"] for saved in forms.values()} for forms in files.values_list("forms", flat=True)]
    removed = deletion.remove(owned)
    # The allowance goes before the usage. Without it, a request that ends late is charged to the account alone.
    with atomic():
        for table in (Allowance, SignOut, StoredFile):
            _held(table, user).delete()
    for keys in key_batches(_held(Usage, user)):
        with atomic():  # The object's key may name the person too, as that of their profile does.
            Usage.objects.filter(pk__in=keys).update(user=None, scope_key="")
    left = storage.left_of(user.pk)
    pending = sum(bool(names & left) for names in stored) + len(left.difference(*stored))
    return Erased(conversations=removed, files=len(stored), pending_files=pending)


def _held(table: Table, user: Any) -> QuerySet[Any]:
    if user.pk is None:  # As a filter, None would match the usage of everyone who was erased or deleted.
        raise ValueError("The user has no primary key: they are anonymous, unsaved or already deleted.")
    return table.objects.filter(**{OWNER_OF[table]: user.pk})


def _rows(rows: QuerySet[Any], *, internal: bool = False) -> Iterator[dict[str, Any]]:
    """Every column but those named above, so that one which is added later is exported too."""
    table = rows.model
    left_out = COPIES.get(table, set()) | (set() if internal else INTERNAL.get(table, set()))
    columns = [field.attname for field in table._meta.concrete_fields if field.name not in left_out]
    for keys in key_batches(rows):
        yield from rows.filter(pk__in=keys).order_by("pk").values(*columns)


def _copy_file(row: dict[str, Any], archive: ZipFile) -> dict[str, Any]:
    """Return the file's row with its `path` in the archive, which is None if the storage has lost it."""
    path = f"files/{row['uuid']}/{row['name']}"
    forms = row.pop("forms")  # Names in the storage, which must stay secret.
    try:
        content = storage.open_file((forms.get("original") or forms["state"])["name"])
    except FileNotFoundError:
        return row | {"path": None}
    with content, archive.open(path, "w", force_zip64=True) as copy:
        shutil.copyfileobj(content, copy)
    return row | {"path": path}


def _json(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=indent).encode()
