"""Keeps a tool with `APPROVERS` from running unapproved when a library starts it, as for a sub-agent.

The check waits for nothing. So it also holds back a plain function, whichever thread that blocks.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured

from chat_scopes.backends.base import Approvers
from chat_scopes.values.text import jsonable


class ToolRun(NamedTuple):
    name: str
    arguments: Any
    call_id: str | None  # None unless a model has asked for it.


# Tells whether a run is the one that was approved. The first such run uses it up.
Permit = Callable[[ToolRun], bool]

_approvers: ContextVar[Approvers | None] = ContextVar("chat_scopes_approvers", default=None)
_permits: ContextVar[list[Permit]] = ContextVar("chat_scopes_permits")
_using_a_permit = threading.Lock()


class NotApproved(ImproperlyConfigured):
    def __init__(self, tool: str) -> None:
        super().__init__(f"The tool {tool} has APPROVERS, and the agent started it without asking.")


@contextmanager
def guarding(approvers: Approvers | None) -> Iterator[None]:
    """Check the runs in this block, and in the tasks and threads that it starts."""
    token = _approvers.set(approvers)
    try:
        with permitting([]):
            yield
    finally:
        _approvers.reset(token)


@contextmanager
def permitting(permits: Iterable[Permit]) -> Iterator[None]:
    """In this block, these permits take the place of any others."""
    token = _permits.set(list(permits))
    try:
        yield
    finally:
        _permits.reset(token)


def check(run: ToolRun) -> None:
    """Call this just before a tool runs."""
    if (approvers := _approvers.get()) is None:
        return
    permits = _permits.get()
    with _using_a_permit:
        if permit := next((each for each in permits if each(run)), None):
            permits.remove(permit)
        elif approvers.must_wait(run.name):
            raise NotApproved(run.name)


def carries_out(name: str, arguments: Any, run: ToolRun) -> bool:
    """Whether a run has this call's name and arguments. Code may add defaults to them, but a model may not."""
    approved, given = jsonable(arguments), jsonable(run.arguments)
    if run.call_id is None and isinstance(approved, dict) and isinstance(given, dict):
        approved = given | approved
    return (run.name, given) == (name, approved)


def for_wrapped_tool(name: str, asked: Any, validated: Any) -> Permit:
    """A tool's own code may pass its call on to a tool of another library. What a sub-agent asks for is a new call."""
    return lambda run: run.call_id is None and any(carries_out(name, each, run) for each in (asked, validated))
