"""The ending of a turn that failed: a reason for programs, and a sentence that tells a person what to do."""

from django.utils.translation import gettext_noop

from chat_scopes.backends.base import Failed
from chat_scopes.conf import conf
from chat_scopes.models import Turn
from chat_scopes.store.endings import Ending
from chat_scopes.values import sentences
from chat_scopes.values.errors import Refused
from chat_scopes.values.timing import now_ms

# The provider's own words are never shown: they may quote keys, limits and other customers' settings.
SENTENCES = {
    "rate_limited": gettext_noop("The model is getting too many requests. Wait a moment, then try again."),
    "overloaded": gettext_noop("The model's provider is overloaded or having trouble. Try again in a few minutes."),
    "unreachable": gettext_noop("The model could not be reached. Try again in a moment."),
    "misconfigured": gettext_noop("The model is not set up correctly. Tell the people who run this site."),
    "too_long": gettext_noop("This is too long for the model, which will not see it again. Send something shorter."),
    "refused": gettext_noop("The model's provider refused this message, so it will not be sent again. Reword it."),
    "empty": gettext_noop("The model sent an empty answer. Try again, or reword your message."),
    "outgrown": gettext_noop("This chat has become too long for the model. Try again, and less of it will be sent."),
    "error": gettext_noop("The answer failed. Try again."),
}


class LimitReached(Exception):
    """Its message is a sentence for the user."""


def failed(outcome: Failed, cause: str) -> Ending:
    sentence, retry_at = SENTENCES[outcome.kind], None
    if outcome.retry_after:
        retry_at = now_ms() + int(outcome.retry_after * 1000)
    if isinstance(outcome.cause, LimitReached):
        sentence, retry_at = str(outcome.cause), None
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
        error_message=gettext_noop("This answer is too large for the site's database. Ask for less at a time."),
        error_cause=str(error),
        jobs=[job for job in ending.jobs if job.state != "awaiting_approval"],  # Only those have uncut arguments.
    )


def timed_out(*, silent: bool = False) -> Ending:
    if silent:
        sentence = sentences.SILENT % {"count": f"{conf().MAX_SILENCE_SECONDS:g}"}
    else:
        sentence = sentences.TOO_SLOW % {"count": f"{conf().MAX_TURN_SECONDS:g}"}
    return Ending(status=Turn.Status.FAILED, error_code="turn_timeout", error_message=sentence, error_cause=sentence)
