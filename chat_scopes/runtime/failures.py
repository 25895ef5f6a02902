"""The ending of a turn that failed: a reason for programs, and a sentence that tells a person what to do."""

from chat_scopes.backends.base import Failed
from chat_scopes.conf import conf
from chat_scopes.models import Turn
from chat_scopes.store.endings import Ending
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.errors import Refused
from chat_scopes.values.timing import now_ms


class LimitReached(Exception):
    def __init__(self, code: str, count: int) -> None:
        super().__init__(code, count)
        self.text = ErrorText(code, count=count)


def failed(outcome: Failed, cause: str) -> Ending:
    sentence: str = ErrorText(outcome.kind)
    retry_at = None
    if outcome.retry_after:
        retry_at = now_ms() + int(outcome.retry_after * 1000)
    if isinstance(outcome.cause, LimitReached):
        sentence, retry_at = outcome.cause.text, None
    elif isinstance(outcome.cause, Refused):
        sentence, retry_at = outcome.cause.untranslated, outcome.cause.retry_at
    return Ending(
        status=Turn.Status.FAILED,
        error_code="turn_failed",
        error_reason="" if outcome.kind in ("empty", "outgrown") else outcome.kind,
        error_message=sentence,
        error_cause=cause,
        retry_at=retry_at,
    )


def too_large(ending: Ending, error: Exception) -> Ending:
    """In place of an ending that the database has no room for. The last saved draft and state stay."""
    return Ending(
        status=Turn.Status.FAILED,
        error_code="turn_failed",
        error_reason="error",
        error_message=ErrorText("too_large_to_store"),
        error_cause=str(error),
        jobs=[job for job in ending.jobs if job.state != "awaiting_approval"],  # Only those have uncut arguments.
    )


def timed_out(*, silent: bool = False) -> Ending:
    if silent:
        sentence = ErrorText("silent", count=f"{conf().MAX_SILENCE_SECONDS:g}")
    else:
        sentence = ErrorText("too_slow", count=f"{conf().MAX_TURN_SECONDS:g}")
    return Ending(status=Turn.Status.FAILED, error_code="turn_timeout", error_message=sentence, error_cause=sentence)
