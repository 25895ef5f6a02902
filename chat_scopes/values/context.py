"""What a host's agent receives, and what it may hand back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args
from uuid import UUID

Provenance = Literal["search", "page", "browser"]
CutReason = Literal["length", "filtered", "dropped"]


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    role: Literal["user", "assistant"]
    text: str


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
    page: dict[str, Any] = field(default_factory=dict)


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
class Source:
    url: str
    title: str = ""
    provenance: Provenance = "page"

    def __post_init__(self) -> None:
        if self.provenance not in ("search", "page", "browser"):
            raise ValueError(f"provenance is 'search', 'page' or 'browser', not {self.provenance!r}")


@dataclass(frozen=True, kw_only=True)
class TokenUsage:
    """One finished model request."""

    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0

    def __post_init__(self) -> None:
        """Accept None, which SDKs give for a count that the provider left out."""
        for name, default in (("model", ""), ("input_tokens", 0), ("output_tokens", 0)):
            object.__setattr__(self, name, type(default)(getattr(self, name) or default))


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
