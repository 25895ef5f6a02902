"""The protocol between a turn and its agent. A backend knows nothing of tables, sockets or leases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from chat_scopes.backends.events import CallStarted, Event
from chat_scopes.values.context import TokenUsage, TurnContext
from chat_scopes.values.memory import Memory


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a backend is to answer."""

    # The prompt, the user and the scope: what the host's own code is given.
    context: TurnContext
    # Earlier turns, each with the `State` that its backend recorded.
    memory: Memory
    # After a `Paused` turn: whether each call was approved, by the backend's id for it.
    decisions: Mapping[str, bool] = field(default_factory=dict)


class Emit(Protocol):
    async def __call__(self, *events: Event) -> None:
        """Record events. When this returns, any tool call among them is stored, so the tool may run.

        It raises if the turn has ended or has reached a limit. Let that pass.
        """


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Paused:
    """These calls need the user's approval. A later turn brings the decisions."""

    calls: list[CallStarted]


Outcome = Done | Paused


class AgentBackend(Protocol):
    async def run(self, request: Request, emit: Emit) -> Outcome:
        """Answer one turn. Stop cancels this at any `await`, so state and usage are emitted as they arise."""


@dataclass(frozen=True)
class Reply:
    text: str
    usage: TokenUsage


class PlainModel(Protocol):
    """A model that is asked without the agent's tools and instructions, for titles and summaries."""

    @property
    def name(self) -> str: ...

    async def ask(self, prompt: str) -> Reply: ...
