"""Files' bytes, in Django's storage. A `Discard` row lists all that no file refers to, so a crash leaves nothing."""

import logging
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, storages

from chat_scopes.conf import conf
from chat_scopes.models import Discard
from chat_scopes.store.database import after_commit, atomic, before_waiting
from chat_scopes.values.errors import unavailable
from chat_scopes.values.files import Form
from chat_scopes.values.timing import MINUTE, now_ms

logger = logging.getLogger("chat_scopes")

FOLDER = "chat-files"
# How long a save may take before upkeep takes it for one that crashed.
SAVE_MS = 60 * MINUTE
BATCH = 500


def open_file(name: str) -> IO[bytes]:
    """Raises `FileNotFoundError` if the storage has lost the file, and `OSError` for any other failure."""
    storage, file = _storage(), None
    before_waiting()
    try:
        file = storage.open(name, "rb")
        file.read(0)  # django-storages downloads a file at its first read.
        return file
    except OSError:
        raise
    except Exception as error:  # A cloud's SDK has errors of its own, also for a file that is not there.
        is_lost = False
        with suppress(Exception):
            is_lost = file is not None and not storage.exists(name)
        raise (FileNotFoundError if is_lost else OSError)(repr(error)) from error


def fetch(name: str) -> IO[bytes]:
    """Open a file on the local disk, where a slow reader meets no failure of the storage and takes no memory."""
    if isinstance(_storage(), FileSystemStorage):
        return open_file(name)
    with open_file(name) as remote, ExitStack() as unless_copied:
        local = unless_copied.enter_context(TemporaryFile())
        shutil.copyfileobj(remote, local)
        local.seek(0)
        unless_copied.pop_all()
        return local


@contextmanager
def saving(paths: Mapping[Form, Path]) -> Iterator[dict[Form, str]]:
    """Save local files and give their names. They are deleted again unless the block commits a call of `keep`."""
    # No extension, so that a web server which serves the storage by mistake does not take one for a page.
    names = {form: f"{FOLDER}/{secrets.token_hex(20)}" for form in paths}
    with atomic():
        Discard.objects.bulk_create(Discard(name=name, due_at=now_ms() + SAVE_MS) for name in names.values())
    try:
        for form, path in paths.items():
            names[form] = _save(names[form], path)
        yield names
    except Exception:
        _delete(names.values())
        raise


def keep(names: Collection[str]) -> None:
    Discard.objects.filter(name__in=list(names)).delete()


def discard(names: Collection[str]) -> None:
    """Delete these once the current transaction has committed. If that fails, upkeep does it."""
    Discard.objects.bulk_create(Discard(name=name, due_at=now_ms()) for name in names)
    after_commit(partial(_delete, names))


def delete_due() -> None:
    due = Discard.objects.filter(due_at__lte=now_ms()).order_by("due_at").values_list("name", flat=True)
    while _delete(list(due[:BATCH])) == BATCH:  # After a failure, the next round goes on.
        pass


def _save(name: str, path: Path) -> str:
    before_waiting()
    try:
        with path.open("rb") as content:
            saved = _storage().save(name, File(content))
    except Exception as error:  # Each storage has its own errors.
        logger.exception("a file could not be saved to the storage")
        raise unavailable() from error
    if saved != name:  # A storage may choose its own names.
        with atomic():
            Discard.objects.filter(name=name).update(name=saved)
    return saved


def _delete(names: Collection[str]) -> int:
    deleted = []
    before_waiting()
    for name in names:
        try:
            _storage().delete(name)
            deleted.append(name)
        except Exception as error:
            logger.warning("a file could not be deleted from the storage, which upkeep will try again: %r", error)
    if deleted:
        with atomic():
            Discard.objects.filter(name__in=deleted).delete()
    return len(deleted)


def _storage() -> Storage:
    return storages[conf().FILE_STORAGE]
