"""All that is held on one user: exporting it and erasing it.

These calls are an operator's. They ask neither `ACCESS` nor whether the user is active.
"""

import json
import shutil
from dataclasses import dataclass
from os import PathLike
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from chat_scopes.models import Allowance, Conversation, SignOut, StoredFile, Usage
from chat_scopes.service.sharing import erase_from_shared
from chat_scopes.service.stopping import stop
from chat_scopes.store import deletion, storage, user_rows
from chat_scopes.store.user_rows import exported, held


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
        for row in user_rows.conversations(user):
            related = user_rows.in_conversation(user, row["id"], internal=internal)
            archive.writestr(f"conversations/{row['uuid']}.json", _json(row | related, indent=1))
            written += 1
        # The pieces of a backend's state belong to the model's own history.
        files = [
            _copy_file(row, archive)
            for row in exported(held(StoredFile, user))
            if internal or "original" in row["forms"]
        ]
        archive.writestr("files.json", _json(files, indent=1))
        with archive.open("usage.jsonl", "w", force_zip64=True) as lines:
            lines.writelines(_json(row) + b"\n" for row in exported(held(Usage, user)))
        about = {
            "id": user.pk,
            "username": user.get_username(),
            "exported_at": timezone.now(),
            "allowance": list(exported(held(Allowance, user))),
            "sign_outs": list(exported(held(SignOut, user))),
        }
        archive.writestr("user.json", _json(about, indent=1))
    return Exported(conversations=written, files=len(files), missing_files=sum(not file["path"] for file in files))


def erase_user(user: Any) -> Erased:
    """Delete the user's conversations and files, and take their name off their usage. It is safe to repeat.

    A shared conversation loses their messages, and goes on if it has a writer left.
    """
    owned, files = held(Conversation, user), held(StoredFile, user)
    stored = [{saved["name"] for saved in forms.values()} for forms in files.values_list("forms", flat=True)]
    # This comes first. Stopping their turn would begin the next member's, which erasing their words would then stop.
    erase_from_shared(user.pk)
    for conversation in Conversation.objects.filter(live_turn__actor=user.pk):
        stop(conversation, "erased", only_of=user.pk)
    removed = deletion.remove(owned)
    user_rows.erase_outside_conversations(user)
    left = storage.left_of(user.pk)
    pending = sum(bool(names & left) for names in stored) + len(left.difference(*stored))
    return Erased(conversations=removed, files=len(stored), pending_files=pending)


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
