"""Starts upkeep in the workers of a server that calls nothing of ours, as no WSGI server does.

Starting it also marks the process as a server, which hands its turns over when it exits. Any server's first request
does that. Under gunicorn and uWSGI it happens as a worker boots, so that tasks fire on a site that nobody visits.
"""

import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from django.core import mail
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_started


def start_with_the_server() -> None:
    """Call it while Django loads. A master that loads the site before it forks must start no thread."""
    request_started.connect(_on_request)
    if uwsgi := sys.modules.get("uwsgi"):
        _join_uwsgi(uwsgi)
        return
    callers = {frame.f_globals.get("__name__") for frame, _line in traceback.walk_stack(None)}
    if "gunicorn.workers.base" in callers:
        _start()
    elif "gunicorn.arbiter" in callers:  # With `--preload`. A worker's own children have another parent.
        # This import registers the hook that gives a child its own runtime, which has to run before ours.
        from chat_scopes.upkeep import rounds

        master = os.getpid()
        os.register_at_fork(after_in_child=lambda: rounds.start() if os.getppid() == master else None)


def _on_request(sender: Any, **kwargs: Any) -> None:
    # Only tests have an outbox. Upkeep would outlive a live test server, and go on in the real database.
    if isinstance(sender, type) and issubclass(sender, WSGIHandler | ASGIHandler) and not hasattr(mail, "outbox"):
        _start()


def _join_uwsgi(uwsgi: Any) -> None:
    """uWSGI forks and exits in C, where Python's hooks do not run. It has one of its own for each."""

    def add_hook(name: str, ours: Callable[[], None]) -> None:
        theirs = getattr(uwsgi, name, lambda: None)

        def both() -> None:
            if uwsgi.worker_id():  # The master, mules and the spooler have none.
                ours()
            theirs()

        setattr(uwsgi, name, both)

    add_hook("atexit", _stop)
    if uwsgi.worker_id():  # With `lazy-apps`.
        _start()
    else:
        add_hook("post_fork_hook", _start)


def _start() -> None:
    from chat_scopes.upkeep import rounds  # A management command is spared these imports.

    rounds.start()


def _stop() -> None:
    from chat_scopes.runtime import process

    process.shut_down()
