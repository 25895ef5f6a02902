"""Runs the readers in a child process, so that no file can take a server's memory, its CPU or its life."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from chat_scopes.conf import conf
from chat_scopes.files import refusals
from chat_scopes.files.readers.job import Facts, Job
from chat_scopes.values.errors import unavailable

logger = logging.getLogger("chat_scopes")

MAX_PROCESSES = 4
PYTHON_FAILED = 1  # The exit status after an exception. A signal gives another.


class Readers:
    """Reads a few files at once, and one for each user, so that one user's files never keep another's waiting."""

    def __init__(self) -> None:
        self._processes = threading.Semaphore(MAX_PROCESSES)
        self._by_user: WeakValueDictionary[Any, threading.Semaphore] = WeakValueDictionary()

    def read(self, folder: Path, name: str, user_id: Any) -> Facts:
        """Read the folder's `original`, and leave the other forms beside it. Raises `Refused` with the cause."""
        settings = conf()
        job = Job(
            folder=str(folder),
            max_pixels=settings.MAX_IMAGE_PIXELS,
            max_pages=settings.MAX_FILE_PAGES,
            max_unpacked_bytes=settings.MAX_UNPACKED_BYTES,
            max_memory_bytes=settings.MAX_READER_BYTES,
            max_seconds=settings.MAX_READER_SECONDS,
        )
        with self._by_user.setdefault(user_id, threading.Semaphore()), self._processes:
            answer = _run(job)
        if "cause" in answer:
            raise refusals.unusable(name, answer["cause"])
        return Facts(**answer)


def _run(job: Job) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "readers", json.dumps(asdict(job))]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)]),
        "OPENBLAS_NUM_THREADS": "1",  # The readers import NumPy if it is there, which reserves memory for each core.
    }
    try:
        ended = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=job.max_seconds
        )
    except subprocess.TimeoutExpired:
        return {"cause": "slow"}
    if ended.returncode == PYTHON_FAILED:
        logger.error("the file reader failed\n%s", ended.stderr.decode(errors="replace"))
        raise unavailable()
    if ended.returncode:  # A library that is written in C has crashed on the file, or aborted for lack of memory.
        return {"cause": "damaged" if ended.returncode == -signal.SIGSEGV else "memory"}
    answer: dict[str, Any] = json.loads(job.path("answer.json").read_text())
    return answer
