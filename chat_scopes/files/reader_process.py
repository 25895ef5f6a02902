"""Runs the readers in a child process, so that no file can take a server's memory, its CPU or its life."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from django.utils.translation import get_language

from chat_scopes.conf import conf
from chat_scopes.files import rejections
from chat_scopes.files.readers.job import Facts, ReaderJob
from chat_scopes.store.database import before_waiting
from chat_scopes.values.errors import unavailable
from chat_scopes.values.file_contents import TILES

logger = logging.getLogger("chat_scopes")

MAX_PROCESSES = 4
MAX_WAITING = 200
CHECK_SECONDS = 0.2  # How often a wait asks whether the file is still wanted.
PYTHON_FAILED = 1  # The exit status after an exception. A signal gives another.


class Readers:
    """Reads a few files at once, and one for each user, so that one user's files never keep another's waiting."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reading: set[Any] = set()  # Users' keys.
        self._waiting: list[tuple[Any, object]] = []  # A user's key and a ticket for each file, oldest first.

    def read(self, folder: Path, name: str, user_id: Any, abandoned: Callable[[], bool] = lambda: False) -> Facts:
        """Read the folder's `original`, and leave the other forms beside it. Raises `Refused` with the cause.

        The wait and the reading both end as soon as `abandoned` says that nobody wants the file any more.
        """
        settings = conf()
        job = ReaderJob(
            folder=str(folder),
            language=get_language() or "",
            max_tiles=max(min(len(TILES), settings.CONTEXT_IMAGES), 1),
            max_pixels=settings.MAX_IMAGE_PIXELS,
            max_pages=settings.MAX_FILE_PAGES,
            max_unpacked_bytes=settings.MAX_UNPACKED_BYTES,
            max_memory_bytes=settings.MAX_READER_BYTES,
            max_seconds=settings.MAX_READER_SECONDS,
        )
        before_waiting()
        with self._place(user_id, name, abandoned):
            answer = _run(job, abandoned)
        if "cause" in answer:
            raise rejections.unusable(name, answer["cause"])
        return Facts(**answer)

    @contextmanager
    def _place(self, user_id: Any, name: str, abandoned: Callable[[], bool]) -> Iterator[None]:
        with self._changed:
            own = sum(whose == user_id for whose, _ticket in self._waiting)
            # Half of the queue is reserved for users who have no file waiting yet.
            if own >= conf().MAX_FILES_PER_MESSAGE or len(self._waiting) >= (MAX_WAITING // 2 if own else MAX_WAITING):
                raise rejections.busy(name)
            self._waiting.append(entry := (user_id, object()))
            deadline = time.monotonic() + 2 * conf().MAX_READER_SECONDS
            try:
                while self._next() is not entry:
                    if abandoned():
                        raise rejections.abandoned()
                    if time.monotonic() > deadline:
                        raise rejections.busy(name)
                    self._changed.wait(CHECK_SECONDS)
                self._reading.add(user_id)
            finally:
                self._waiting.remove(entry)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._reading.remove(user_id)
                # The user's other files go to the back, behind those of users who have not had their turn.
                self._waiting.sort(key=lambda each: each[0] == user_id)
                self._changed.notify_all()

    def _next(self) -> tuple[Any, object] | None:
        if len(self._reading) >= MAX_PROCESSES:
            return None
        return next((entry for entry in self._waiting if entry[0] not in self._reading), None)


def _run(job: ReaderJob, abandoned: Callable[[], bool]) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "readers", json.dumps(asdict(job))]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)]),
        "OPENBLAS_NUM_THREADS": "1",  # The readers import NumPy if it is there, which reserves memory for each core.
    }
    deadline, complaint = time.monotonic() + job.max_seconds, None
    with subprocess.Popen(command, env=environment, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE) as child:
        try:
            while complaint is None:
                if abandoned():
                    raise rejections.abandoned()
                if (left := deadline - time.monotonic()) <= 0:
                    return {"cause": "slow"}
                with suppress(subprocess.TimeoutExpired):
                    complaint = child.communicate(timeout=min(left, CHECK_SECONDS))[1]
        finally:
            child.kill()
    if child.returncode == PYTHON_FAILED:
        logger.error("the file reader failed\n%s", complaint.decode(errors="replace"))
        raise unavailable()
    if child.returncode:  # A library that is written in C has crashed on the file, or aborted for lack of memory.
        return {"cause": "damaged" if child.returncode == -signal.SIGSEGV else "memory"}
    answer: dict[str, Any] = json.loads(job.path("answer.json").read_text())
    return answer
