"""What a backend reports while it runs. A `str` is text for the answer."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from chat_scopes.values.context import Source, TokenUsage
from chat_scopes.values.file_contents import File, FileNotice
from chat_scopes.values.memory import State
from chat_scopes.values.shapes import ActivityName, Failure


@dataclass(frozen=True)
class TextEnded:
    """Text that follows starts a new part."""


@dataclass(frozen=True)
class StillWorking:
    """The model sent something that is not shown. It counts as a sign of life."""


@dataclass(frozen=True)
class TextWithdrawn:
    """The last characters that were written, in however many parts, are not part of the answer after all.

    When emitting this returns, they are gone from the saved draft too.
    """

    characters: int


@dataclass(frozen=True)
class Busy:
    """Why no text is coming. It holds until the next text, tool call or request."""

    what: ActivityName


@dataclass(frozen=True)
class RequestDue:
    """A model request is about to be made. Emitting this raises if access is lost or a budget is spent.

    If it `may_wait`, and the turn's open requests could spend what is left of a budget, emitting this waits until they
    have ended or stalled. It never waits while one that it is `inside` is open, as when its caller reads that stream.
    If it is `tentative`, the agent may emit more before that request, or make none.
    """

    may_wait: bool = False
    inside: tuple[Hashable, ...] = ()  # The ids of requests.
    tentative: bool = False


@dataclass(frozen=True)
class CallsProposed:
    """A model has asked for tool calls, which the agent may run in a way that shows only in their results."""


@dataclass(frozen=True)
class HostedToolUsed:
    """The provider runs a tool within this response. What it finds is kept only with the whole response's `State`."""


@dataclass(frozen=True)
class CallDue:
    """A tool that gets no row, such as a sub-agent's, is about to run. Emitting this raises if access is lost."""


@dataclass(frozen=True)
class RequestStarted:
    """A model request. If it ends without a final count, `spent` is asked for the best one so far.

    A `tentative` request may never be made. It is charged only if the turn is broken off while it is open.
    Requests that may be open at the same time each need an `id`.
    """

    spent: Callable[[], TokenUsage]
    tentative: bool = False
    id: Hashable = None


@dataclass(frozen=True)
class RequestEnded:
    usage: TokenUsage | None = None
    failure: Failure | None = None
    id: Hashable = None


@dataclass(frozen=True)
class CallStarted:
    """A tool call. `id` is the backend's own. Repeating this for an open call changes nothing."""

    id: str
    name: str
    arguments: Any
    metadata: dict[str, Any] | None = None  # For a call in `Paused`: what the tool attached to its request.


@dataclass(frozen=True)
class AskedQuestion:
    """A question for the user, which a backend returns in `Paused`. It is recorded as a call of the tool `name`.

    `id` is the backend's own, and may be that of an open call. The user may answer with any text, not only an option.
    """

    id: str
    text: str
    options: Sequence[str] = ()
    name: str = "ask_user"


@dataclass(frozen=True)
class CallRaised:
    """The tool raised an exception. If the turn ends before the call does, the call counts as failed."""

    id: str


@dataclass(frozen=True)
class CallEnded:
    id: str
    output: Any
    failure: Failure | None = None


@dataclass(frozen=True)
class ResultShortened:
    """The model was given only a part of this ended call's result."""

    id: str


@dataclass(frozen=True, kw_only=True)
class SideRequest:
    """A finished model request that is not part of the answer."""

    type: Literal["title", "summary"]
    started_at: datetime
    usage: TokenUsage
    failure: Failure | None = None


@dataclass(frozen=True)
class Summarised:
    """From now on, `text` stands in for the branch up to and including this answer."""

    answer_id: int
    position: int
    text: str


@dataclass(frozen=True)
class LeftOut:
    """No summary could be made, so the model has only an excerpt of the branch up to and including this position."""

    position: int


@dataclass(frozen=True)
class FilesGiven:
    """For each file of the prompt, by id: what the model did not get of it, or None."""

    notices: Mapping[str, FileNotice | None]


@dataclass(frozen=True)
class FilesRefused:
    """By a file's id: the model that has refused it as an image or a document, or "" once a model has taken it."""

    models: Mapping[str, str]


@dataclass(frozen=True)
class SaveNow:
    """Store the latest `State` before going on. Otherwise it is stored with the next job, or as the turn ends."""


# A `TokenUsage` by itself is a whole request, started and ended. A `State` replaces the turn's earlier one.
Event = (
    str
    | TextEnded
    | TextWithdrawn
    | StillWorking
    | Busy
    | Source
    | RequestDue
    | File
    | FilesGiven
    | FilesRefused
    | RequestStarted
    | RequestEnded
    | TokenUsage
    | CallsProposed
    | HostedToolUsed
    | CallDue
    | CallStarted
    | CallRaised
    | CallEnded
    | ResultShortened
    | SideRequest
    | Summarised
    | LeftOut
    | State
    | SaveNow
)
