"""Finds the files of a storage whose location is relative, as it is on a site with no `MEDIA_ROOT`.

Django takes such a location from the working directory, which differs between a server, a worker and a command. So the
database remembers each folder that holds files, and every process looks there.
"""

import os
import sys
from collections.abc import Iterator
from copy import copy
from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages

from chat_scopes.conf import conf
from chat_scopes.models import FileFolder
from chat_scopes.store.database import atomic

FOLDER = "chat-files"


def configured() -> Storage:
    return storages[conf().FILE_STORAGE]


def holding(name: str) -> Storage:
    """The storage in which to read or delete a file."""
    storage = configured()
    return next((place for place in _places(storage) if place.exists(name)), storage)


def for_new_files() -> Storage:
    """The folder that has files already, so that they stay together. The first file goes where Django puts it."""
    storage = holding(FOLDER)
    _remember(storage)
    return storage


def remember_own() -> None:
    """Tell other processes of files below this one's working directory. An earlier release has not done so."""
    if _is_relative(own := configured()) and own.exists(FOLDER):
        _remember(own)


def is_in_sight(storage: Storage, name: str) -> bool:
    """Whether a deletion there is certain. One on a disk also succeeds if it is the wrong disk or the wrong folder."""
    if not isinstance(storage, FileSystemStorage):
        return True
    return storage.exists(name) or (not _is_relative(storage) and storage.exists(FOLDER))


def _is_relative(storage: Storage) -> bool:
    return isinstance(storage, FileSystemStorage) and not os.path.isabs(storage.base_location)


def _places(storage: Storage) -> Iterator[Storage]:
    """The storage at each place where its files may be, likeliest first. There are none unless it is relative."""
    if not (isinstance(storage, FileSystemStorage) and _is_relative(storage)):
        return
    yield storage
    known = FileFolder.objects.order_by("-pk").values_list("path", flat=True)
    # A server usually runs in the project's folder, which is also that of `manage.py`.
    projects = filter(None, [getattr(settings, "BASE_DIR", None), Path(sys.argv[0]).parent if sys.argv else None])
    for path in [*known, *(os.path.abspath(Path(project, storage.base_location)) for project in projects)]:
        elsewhere = copy(storage)
        elsewhere.location = path
        yield elsewhere


def _remember(storage: Storage) -> None:
    if _is_relative(storage) and not FileFolder.objects.filter(path=storage.path("")).exists():
        with atomic():
            FileFolder.objects.create(path=storage.path(""))
