"""Folders that are slow to prepare, such as a migrated database. Each is made once in a run, and tests copy it."""

import fcntl
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

shelf = None


@contextmanager
def kept_in(folder):
    """Keep the templates in a folder that all the processes of this run share."""
    global shelf
    shelf = folder
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        shelf = None


def copy_template(name, target, prepare):
    """Give the folder `target` what `prepare(folder)` writes. What it writes must not depend on where it is."""
    if not shelf:
        prepare(target)
        return
    with (shelf / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shelf / name).exists():
            prepare(draft := Path(tempfile.mkdtemp(dir=shelf)))
            draft.rename(shelf / name)
    shutil.copytree(shelf / name, target, dirs_exist_ok=True)
