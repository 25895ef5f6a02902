"""The one exception that the service raises."""

from typing import Literal

from pydantic import ValidationError

from chat_scopes.values.error_texts import ErrorText, translate

RefusalCode = Literal[
    "invalid_message",
    "scope_required",
    "access_denied",
    "forbidden",
    "conflict",
    "would_repeat",
    "too_large",
    "rate_limited",
    "quota_exceeded",
    "unavailable",
]


class Refused(Exception):
    """A request was turned down and nothing was stored. `message` is a sentence for a person.

    `cause` is for the log, so it must not quote the user's input.
    """

    def __init__(
        self,
        status: RefusalCode,
        message: str,
        *,
        field: str | None = None,
        retry_at: int | None = None,
        cause: str | None = None,
    ) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = translate(message)
        self.untranslated = message  # What to store, if the refusal ends a turn or pauses a task.
        self.field = field
        self.retry_at = retry_at
        self.cause = cause
        self.logged = False

    def __str__(self) -> str:
        return self.message


def denied(cause: str | None = None) -> Refused:
    """The same refusal for what does not exist and what is someone else's, so that it reveals neither."""
    return Refused("access_denied", ErrorText("denied"), cause=cause)


def forbidden(cause: str) -> Refused:
    """For a member, who knows that the conversation exists."""
    return Refused("forbidden", ErrorText("forbidden"), cause=cause)


def unavailable() -> Refused:
    return Refused("unavailable", ErrorText("unavailable"))


def invalid(error: ValidationError) -> Refused:
    first = error.errors()[0]
    field = str(first["loc"][0]) if first["loc"] else None
    in_list = any(isinstance(step, int) for step in first["loc"])
    place = ".".join(map(str, first["loc"])) if in_list else field
    return Refused("invalid_message", f"{place}: {first['msg']}." if field else f"{first['msg']}.", field=field)
