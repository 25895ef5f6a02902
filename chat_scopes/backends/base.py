"""The protocol between a turn and its agent. A backend knows nothing of tables, sockets or leases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from chat_scopes.backends.events import AskedQuestion, CallStarted, Event
from chat_scopes.conf import conf
from chat_scopes.values.context import ApprovalRequest, CutShort, TokenUsage, ToolCall, ToolResult, TurnContext
from chat_scopes.values.memory import Exchange, Memory
from chat_scopes.values.shapes import ErrorReason


@dataclass(frozen=True)
class Verdict:
    """The user's approval or denial of one tool call."""

    approved: bool
    reason: str = ""  # What the user gave for a denial.
    metadata: dict[str, Any] | None = None  # What the tool attached to its request.

    def __bool__(self) -> bool:
        """This keeps a host's `if ask_approval():` safe. Our own code says `.approved` or `is None`."""
        return self.approved


class GivenTools(Protocol):
    """Tools that the package gives an agent, beside its own."""

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `parameters`."""

    async def instructions(self, context: TurnContext) -> str: ...

    async def run(self, context: TurnContext, call: ToolCall) -> ToolResult | ApprovalRequest: ...


class Approvers(Protocol):
    """What a backend needs to know of the tools that have `APPROVERS`. A call that starts unapproved ends the turn."""

    def must_wait(self, tool: str) -> bool:
        """Whether a call needs approval, even if the tool does not ask for it."""

    async def has_nobody(self, tool: str) -> bool:
        """Whether a call needs an approver, and there is none."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a backend is to answer."""

    # The prompt, the user and the scope: what the host's own code is given.
    context: TurnContext
    # Earlier turns, each with the `State` that its backend recorded.
    memory: Memory
    # After a `Paused` turn: the decision on each call, by the backend's id for it.
    decisions: Mapping[str, Verdict] = field(default_factory=dict)
    # Likewise the answer to each question. Its call has ended already, so emit no events for it.
    answers: Mapping[str, str] = field(default_factory=dict)
    # The turn before this one failed after it had run tools, and this one is to go on from there.
    is_retry: bool = False
    # For a backend that can add tools to its agent.
    tools: Sequence[GivenTools] = ()
    approvers: Approvers | None = None

    def is_approved(self, call_id: str) -> bool:
        return call_id in self.decisions and self.decisions[call_id].approved


class Emit(Protocol):
    async def __call__(self, *events: Event) -> None:
        """Record events. When this returns, any tool call among them is stored, so the tool may run.

        It raises if the turn has ended or has reached a limit. Let that pass.
        """


class AnswerTooLong(Exception):
    """Ends a turn as cut short, with its answer so far. `emit` raises it, and so may a backend."""


class ResponseSize:
    """Counts what a model streams in one response. A backend holds all of that, also reasoning and tools' arguments."""

    UNSHOWN = 2_000_000  # Characters allowed for reasoning and arguments, on top of `MAX_ANSWER_CHARACTERS`.

    def __init__(self) -> None:
        self._room = conf().MAX_ANSWER_CHARACTERS + self.UNSHOWN

    def add(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise AnswerTooLong


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Paused:
    """The user is to approve these calls and answer these questions. A later turn brings all of their replies.

    If the user sends a new message instead, that message's turn has neither decisions nor answers.
    """

    calls: list[CallStarted] = field(default_factory=list)
    questions: list[AskedQuestion] = field(default_factory=list)


@dataclass(frozen=True)
class Failed:
    """`cause` goes to the log and the admin. `retry_after` is the wait that the provider asked for, in seconds."""

    kind: ErrorReason | Literal["empty", "outgrown"]
    cause: BaseException
    retry_after: float | None = None


Outcome = Done | Paused | CutShort | Failed


class AgentBackend(Protocol):
    async def run(self, request: Request, emit: Emit) -> Outcome:
        """Answer one turn. Stop cancels this at any `await`, so state and usage are emitted as they arise."""

    def retell(self, exchange: Exchange) -> str:
        """All that the model saw of an earlier exchange, as text for the summariser."""


@dataclass(frozen=True, kw_only=True)
class PlainReply:
    text: str
    usage: TokenUsage
    whole: bool  # False if the provider cut it short or filtered it.


class PromptTooLong(Exception):
    """Raised by `PlainModel.ask`."""


class PlainModel(Protocol):
    """A model that is asked without the agent's tools and instructions, for titles and summaries."""

    @property
    def name(self) -> str: ...

    @property
    def provider(self) -> str: ...

    def context_window(self) -> int | None:
        """In tokens, if it is known. This may block."""

    async def ask(self, prompt: str) -> PlainReply: ...
