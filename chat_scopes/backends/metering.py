"""Counts the model requests that a host's tools make, with whichever library the host has imported."""

import sys
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from chat_scopes.backends.base import Emit

_begun: ContextVar[tuple[Hashable, ...]] = ContextVar("chat_scopes_begun", default=())


def begin_request(id: Hashable) -> tuple[Hashable, ...]:
    """Note a request in its caller's context. Returns those that the same code began earlier, for `RequestDue`."""
    earlier = _begun.get()
    _begun.set((*earlier, id))
    return earlier


def pydantic_ai_requests(emit: Emit) -> AbstractContextManager[None]:
    if "pydantic_ai" not in sys.modules:
        return nullcontext()
    from chat_scopes.backends.pydantic_ai.spending import metered

    return metered(emit)


def langchain_requests(emit: Emit) -> AbstractContextManager[None]:
    if "langchain_core" not in sys.modules:
        return nullcontext()
    from chat_scopes.backends.langgraph.outside_graphs import metered

    return metered(emit)


@contextmanager
def all_requests(emit: Emit) -> Iterator[None]:
    with pydantic_ai_requests(emit), langchain_requests(emit):
        yield
