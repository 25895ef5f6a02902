"""Files' bytes, in Django's storage. A `Discard` row lists all that no file refers to, so a crash leaves nothing."""

import logging
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from chat_scopes.models import Discard
from chat_scopes.store import storage_folders
from chat_scopes.store.database import after_commit, atomic, before_waiting, key_batches
from chat_scopes.values.errors import unavailable
from chat_scopes.values.file_contents import Form
from chat_scopes.values.timing import MINUTE, now_ms

logger = logging.getLogger("chat_scopes")

# How long a save may take before upkeep takes it for one that crashed.
SAVE_MS = 60 * MINUTE
# How long upkeep looks for a file that is to be deleted, before it takes the file for lost.
SEARCH_MS = 7 * 24 * 60 * MINUTE


def open_file(name: str) -> IO[bytes]:
    """Raises `FileNotFoundError` if the storage has lost the file, and `OSError` for any other failure."""
    storage, file = storage_folders.holding(name), None
    before_waiting()
    try:
        file = storage.open(name, "rb")
        file.read(0)  # django-storages downloads a file at its first read.
        return file
    except Exception as error:  # A cloud's SDK has errors of its own, also for a file that is not there.
        is_lost = isinstance(error, FileNotFoundError)
        if file is not None:
            with suppress(Exception):
                file.close()
                is_lost = is_lost or not storage.exists(name)
        raise (FileNotFoundError if is_lost else OSError)(repr(error)) from error


def fetch(name: str) -> IO[bytes]:
    """Open a file on the local disk, where a slow reader meets no failure of the storage and takes no memory."""
    if isinstance(storage_folders.configured(), FileSystemStorage):
        return open_file(name)
    with open_file(name) as remote, ExitStack() as unless_copied:
        local = unless_copied.enter_context(TemporaryFile())
        shutil.copyfileobj(remote, local)
        local.seek(0)
        unless_copied.pop_all()
        return local


@contextmanager
def saving(paths: Mapping[Form, Path], owner_id: Any) -> Iterator[dict[Form, str]]:
    """Save local files and give their names. They are deleted again unless the block commits a call of `keep`."""
    # No extension, so that a web server which serves the storage by mistake does not take one for a page.
    names = {form: f"{storage_folders.FOLDER}/{secrets.token_hex(20)}" for form in paths}
    with atomic():
        _list(names.values(), owner_id, now_ms() + SAVE_MS)
    try:
        for form, path in paths.items():
            names[form] = _save(names[form], path)
        yield names
    except Exception:
        _delete(names.values(), saved_here=True)
        raise


def keep(names: Collection[str]) -> None:
    Discard.objects.filter(name__in=list(names)).delete()


def discard(names: Collection[str], owner_id: Any) -> None:
    """Delete these once the current transaction has committed. If that fails, upkeep does it."""
    _list(names, owner_id, now_ms())
    after_commit(partial(_delete, names))


def delete_due(**only: str) -> None:
    storage_folders.remember_own()
    due = Discard.objects.filter(due_at__lte=now_ms(), **only)
    for keys in key_batches(due):
        batch = due.filter(pk__in=keys)
        if not _delete(list(batch.values_list("name", flat=True))):
            return  # The next round goes on.
        with atomic():
            lost, _by_table = batch.filter(due_at__lt=now_ms() - SEARCH_MS).delete()
        if lost:
            logger.warning("files that were to be deleted have not been found in a week: count=%d", lost)


def left_of(owner_id: Any) -> set[str]:
    """Try again to delete what was discarded of a user's files, and return the names that may still be stored."""
    delete_due(owner_key=str(owner_id))
    return set(Discard.objects.filter(owner_key=str(owner_id)).values_list("name", flat=True))


def _list(names: Collection[str], owner_id: Any, due_at: int) -> None:
    Discard.objects.bulk_create(Discard(name=name, owner_key=str(owner_id), due_at=due_at) for name in names)


def _save(name: str, path: Path) -> str:
    storage = storage_folders.for_new_files()
    before_waiting()
    try:
        with path.open("rb") as content:
            saved = storage.save(name, File(content))
    except Exception as error:  # Each storage has its own errors.
        logger.exception("a file could not be saved to the storage")
        raise unavailable() from error
    if saved != name:  # A storage may choose its own names.
        with atomic():
            Discard.objects.filter(name=name).update(name=saved)
    return saved


def _delete(names: Collection[str], *, saved_here: bool = False) -> bool:
    """Return False if the storage failed. A file that is not found stays listed, for a process that sees it."""
    deleted, worked = [], True
    for name in names:
        try:
            storage = storage_folders.holding(name)
            before_waiting()
            if saved_here or storage_folders.is_in_sight(storage, name):
                storage.delete(name)
                deleted.append(name)
        except Exception as error:
            logger.warning("a file could not be deleted from the storage, which upkeep will try again: %r", error)
            worked = False
    if deleted:
        with atomic():
            Discard.objects.filter(name__in=deleted).delete()
    return worked
