"""The one object that holds a process's state. It starts no thread until something needs one."""

import asyncio
import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast
from uuid import UUID
from weakref import WeakKeyDictionary

from django.apps import apps
from django.core import mail
from django.dispatch import receiver

from chat_scopes.conf import conf
from chat_scopes.policy.limits import Limiter
from chat_scopes.runtime import private_apis
from chat_scopes.runtime.background import BackgroundLoop, Repeater
from chat_scopes.runtime.pools import Pools
from chat_scopes.runtime.runner import Runner
from chat_scopes.store import database, locking
from chat_scopes.streaming.bus import Bus
from chat_scopes.streaming.hub import Hub

T = TypeVar("T")

RECOVERY_SECONDS = 0.5
TASKS_SECONDS = 1.0
CLEANUP_SECONDS = 300.0
PAUSE_SECONDS = 60


class Runtime:
    def __init__(self, *, is_server: bool = False) -> None:
        self.is_server = is_server
        self.has_own_exit_hook = False  # Celery gives one to its forked children.
        self.loop = BackgroundLoop()
        # For polls, and for event streams under WSGI. A request must not wait for a loop that an agent can block.
        self.readers_loop = BackgroundLoop("readers")
        self.limiter = Limiter()
        self.pools = Pools(self.limiter)
        self.bus = Bus(self.loop.call)
        self.runner = Runner(self.loop, self.pools, self.bus, self.is_short_lived)
        self._upkeep = _upkeep_threads()
        self._by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[type, Any]] = WeakKeyDictionary()

    def start(self, **jobs: Callable[[], object]) -> None:
        """Mark this process as a server, and repeat these jobs of upkeep in it. Calling it again does nothing."""
        self.is_server = True
        for name, job in jobs.items() if conf().UPKEEP else ():
            self._upkeep[name].start(job)

    def pause_upkeep(self) -> None:
        """End upkeep until the next `start`. This waits for a round in progress, which may be importing the agents."""
        running, self._upkeep = self._upkeep, _upkeep_threads()
        for repeater in running.values():
            repeater.stop(PAUSE_SECONDS)

    def stop(self) -> None:
        """End every thread. A server gives up its turns, for another to continue. A command waits for them."""
        for repeater in self._upkeep.values():
            repeater.stop(0)  # A round in progress must not hold up the handing over of turns.
        self.runner.stop(wait=not self.is_server)
        for repeater in self._upkeep.values():
            repeater.stop()
        self.readers_loop.stop()
        self.loop.stop()
        self.pools.stop(wait=not self.is_server)

    def is_short_lived(self) -> bool:
        """Whether the process may end without Python's exit hooks, in which a command waits for its turns.

        A forked child leaves by `os._exit`, as does every job of RQ's. A pool of `multiprocessing` kills its workers.
        """
        if self.is_server or self.has_own_exit_hook or hasattr(mail, "outbox"):  # Tests act alike with `--parallel`.
            return False
        is_forked = os.getpid() != cast(Any, apps.get_app_config("chat_scopes")).loaded_by_pid
        return is_forked or multiprocessing.parent_process() is not None or "RQ_JOB_ID" in os.environ

    def hub(self) -> Hub:
        return self.for_this_loop(Hub, self.bus, self.pools.in_store)

    def for_this_loop(self, cls: type[T], *args: Any) -> T:
        """Return the one instance of a class that serves the running event loop, which is made at first use."""
        instances = self._by_loop.setdefault(asyncio.get_running_loop(), {})
        if cls not in instances:
            instances[cls] = cls(*args)
        return cast(T, instances[cls])


def _upkeep_threads() -> dict[str, Repeater]:
    """A thread for each job, so that neither many tasks nor a long deletion holds up the recovery of turns."""
    return {
        "recovery": Repeater("recovery", lambda: RECOVERY_SECONDS),
        "tasks": Repeater("tasks", lambda: TASKS_SECONDS),
        "cleanup": Repeater("cleanup", lambda: CLEANUP_SECONDS),
    }


_runtime = Runtime()
_override: ContextVar[Runtime] = ContextVar("chat_scopes_runtime")


def current() -> Runtime:
    return _override.get(_runtime)


def replace(runtime: Runtime) -> Runtime:
    """Make this the process's runtime, and return the one before it."""
    global _runtime
    previous, _runtime = _runtime, runtime
    return previous


@contextmanager
def using(runtime: Runtime) -> Iterator[None]:
    """Use another runtime in the current context only."""
    token = _override.set(runtime)
    try:
        yield
    finally:
        _override.reset(token)


def shut_down() -> None:
    """Stop the process's runtime. Code that runs afterwards gets a new one."""
    _runtime.stop()
    replace(Runtime(is_server=_runtime.is_server))


@receiver(locking.changed)
def _announce(conversation_id: UUID, version: int, **kwargs: Any) -> None:
    current().bus.announce(conversation_id, version)


def _after_fork() -> None:
    """A child has none of its parent's threads, and must not use its connections. It is no server until it serves."""
    replace(Runtime())
    database.reset_after_fork()
    private_apis.forget_connection_pools()


os.register_at_fork(after_in_child=_after_fork)
private_apis.before_thread_pools_close(shut_down)
