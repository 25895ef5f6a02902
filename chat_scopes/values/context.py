"""What a host's agent receives, and what it may hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, get_args
from uuid import UUID

from chat_scopes.values.file_contents import Attachment

Provenance = Literal["search", "page", "browser"]
CutReason = Literal["length", "filtered", "dropped"]

# The tools that the package gives an agent.
QUERY_TOOL = "query_data"
CHANGE_TOOL = "change_data"
HAND_OVER_TOOL = "hand_over"

MAX_COST = 10**8  # More dollars than this do not fit a usage row.


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    role: Literal["user", "assistant"]
    text: str
    files: tuple[Attachment, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The user's reply to a generator's `ApprovalRequest`, with that request's fields."""

    id: str
    name: str
    input: Any
    approved: bool
    reason: str = ""  # What the user gave for a denial.
    metadata: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class TurnContext:
    user: Any
    scope: Any
    kind: str
    conversation_id: UUID
    workflow_id: UUID
    prompt: str
    history: tuple[HistoryEntry, ...] = ()
    scheduled: bool = False
    continues: bool = False
    time_zone: str | None = None
    files: tuple[Attachment, ...] = ()
    page: dict[str, Any] = field(default_factory=dict)
    model: str | None = None  # The name in `MODELS` of the model that is to answer.
    # For a generator: what it last saved on this branch, and the user's replies to what its last turn asked.
    state: Any = None
    decisions: tuple[Decision, ...] = ()
    answers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """Yield it before running the tool: the generator resumes once the call is stored."""

    id: str
    name: str
    input: Any = None


@dataclass(frozen=True, kw_only=True)
class ToolResult:
    id: str
    output: Any = None
    failed: bool = False


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """Yield it in place of a `ToolCall`, and do not run the tool. A later turn has the `Decision`."""

    id: str
    name: str
    input: Any = None
    metadata: dict[str, Any] | None = None  # JSON values for the call's card and its `Decision`.


@dataclass(frozen=True, kw_only=True)
class Question:
    """A later turn has the user's answer, which may be any text, in `TurnContext.answers[id]`."""

    id: str
    text: str
    options: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.text.strip() or isinstance(self.options, str):
            raise ValueError("A Question needs text, and its options are a list of strings.")


@dataclass(frozen=True)
class SaveState:
    """Any JSON value. Later turns of the same branch get it as `TurnContext.state`.

    `resumable` promises that the generator, run again with this state, repeats none of the tool calls made so far.
    """

    state: Any
    resumable: bool = False


@dataclass(frozen=True, kw_only=True)
class Source:
    url: str
    title: str = ""
    provenance: Provenance = "page"

    def __post_init__(self) -> None:
        if self.provenance not in ("search", "page", "browser"):
            raise ValueError(f"provenance is 'search', 'page' or 'browser', not {self.provenance!r}")


@dataclass(frozen=True, kw_only=True)
class TokenUsage:
    """One finished model request. `input_tokens` includes the cached ones, and `cost` is in US dollars."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    provider: str = ""
    cost: Decimal | None = None

    def __post_init__(self) -> None:
        """Accept None, which SDKs give for a count that the provider left out."""
        for name in ("model", "provider"):
            object.__setattr__(self, name, str(getattr(self, name) or ""))
        for name in ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"):
            object.__setattr__(self, name, int(getattr(self, name) or 0))
        if self.cost is not None:
            if not 0 <= float(self.cost) < MAX_COST:
                raise ValueError(f"cost is a request's price in US dollars, not {self.cost!r}")
            object.__setattr__(self, "cost", Decimal(str(self.cost)))


@dataclass(frozen=True, kw_only=True)
class CutShort:
    """The answer is not whole: it reached a token limit, was filtered, or its stream ended with no finish reason."""

    reason: CutReason

    def __post_init__(self) -> None:
        if self.reason not in get_args(CutReason):
            raise ValueError(f"reason is 'length', 'filtered' or 'dropped', not {self.reason!r}")


@dataclass(frozen=True)
class Cited:
    """A Pydantic AI tool's result with its sources. The model sees `value` alone."""

    value: Any
    sources: Sequence[Source]
