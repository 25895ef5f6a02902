"""Permission to start a turn. The policy issues it, and the store opens no turn without one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from django.utils.functional import Promise

from chat_scopes.values.errors import Refused


class Cause(Enum):
    """Why a turn would start."""

    SEND = auto()  # A new message, or a task's "Run now".
    NOTE = auto()  # A message that starts no turn, and still counts as one that was sent.
    RETRY = auto()
    EDIT = auto()
    APPROVAL = auto()
    DENIAL = auto()
    STEER = auto()  # The queue is to be answered now.
    SCHEDULE = auto()  # A task fell due.
    QUEUE = auto()  # A turn ended with messages queued behind it.
    RECOVERY = auto()  # A turn's process died.
    PICK_UP = auto()  # A runner takes a turn that was admitted earlier.


@dataclass(frozen=True)
class Limit:
    """At most `count` of something. `sentence` tells the user so, with `%(count)d` for the number."""

    count: int
    sentence: str | Promise
    setting: str

    def check(self, used: int) -> None:
        if used >= self.count:
            raise self.refusal()

    def refusal(self, retry_at: int | None = None) -> Refused:
        sentence = str(self.sentence) % {"count": self.count}
        return Refused("rate_limited", sentence, retry_at=retry_at, cause=f"{self.setting} was reached")


@dataclass(frozen=True, kw_only=True)
class Grant:
    """The user and the scope as they were just read, and the limits that apply.

    The limits count rows, so only the store can apply them, under its locks. None means that one does not apply.
    """

    user: Any
    scope: Any
    account: str
    budget_checked: bool
    messages_per_minute: Limit | None
    running_turns: Limit | None
    queued_messages: Limit
    models: Mapping[str, Any] = field(default_factory=dict)  # Each `LLM` that `MODELS` offers the user, by its name.

    def model_among(self, *wishes: str | None) -> str:
        """The first of these names that is offered, or else the default, or "" if there is no choice."""
        return next((name for name in (*wishes, *self.models) if name and name in self.models), "")
