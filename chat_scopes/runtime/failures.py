"""The ending of a turn that failed: a reason for programs, and a sentence that tells a person what to do."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat_scopes.backends.base import Failed
from chat_scopes.conf import conf
from chat_scopes.models import Turn
from chat_scopes.store.endings import Ending
from chat_scopes.values.errors import Refused
from chat_scopes.values.timing import now_ms

# The provider's own words are never shown: they may quote keys, limits and other customers' settings.
SENTENCES = {
    "rate_limited": gettext_lazy("The model is getting too many requests. Wait a moment, then try again."),
    "overloaded": gettext_lazy("The model's provider is overloaded or having trouble. Try again in a few minutes."),
    "unreachable": gettext_lazy("The model could not be reached. Try again in a moment."),
    "misconfigured": gettext_lazy("The model is not set up correctly. Tell the people who run this site."),
    "too_long": gettext_lazy("This is too long for the model, which will not see it again. Send something shorter."),
    "refused": gettext_lazy("The model's provider refused this message, so it will not be sent again. Reword it."),
    "empty": gettext_lazy("The model sent an empty answer. Try again, or reword your message."),
    "summary_failed": gettext_lazy(
        "This chat is too long for the model and could not be summarised. Try again, or start anew."
    ),
    "error": gettext_lazy("The answer failed. Try again."),
}


class LimitReached(Exception):
    """Its message is a sentence for the user."""


def failed(outcome: Failed, cause: str) -> Ending:
    sentence, retry_at = str(SENTENCES[outcome.kind]), None
    if outcome.retry_after:
        retry_at = now_ms() + int(outcome.retry_after * 1000)
    if isinstance(outcome.cause, LimitReached | Refused):
        sentence, retry_at = str(outcome.cause), getattr(outcome.cause, "retry_at", None)
    return Ending(
        status=Turn.Status.FAILED,
        error_code="turn_failed",
        error_reason="" if outcome.kind in ("empty", "summary_failed") else outcome.kind,
        error_message=sentence,
        error_cause=cause,
        retry_at=retry_at,
    )


def timed_out(*, silent: bool = False) -> Ending:
    if silent:
        sentence = _("The model or a tool was silent for %(count)g seconds.") % {"count": conf().MAX_SILENCE_SECONDS}
    else:
        sentence = _("An answer can take at most %(count)g seconds.") % {"count": conf().MAX_TURN_SECONDS}
    return Ending(status=Turn.Status.FAILED, error_code="turn_timeout", error_message=sentence, error_cause=sentence)
