"""What a LangChain model's errors and finish reasons mean for a turn."""

import re

from langchain_core import exceptions as errors
from langchain_core.messages import AIMessage

from chat_scopes.backends import provider_errors
from chat_scopes.values.context import CutReason
from chat_scopes.values.shapes import ErrorReason

REASONS: dict[type[Exception], ErrorReason] = {
    errors.ContextOverflowError: "too_long",
    errors.ModelAuthenticationError: "misconfigured",
    errors.ModelPermissionDeniedError: "misconfigured",
    errors.ModelNotFoundError: "misconfigured",
    errors.ModelRateLimitError: "rate_limited",
    errors.ModelAPIError: "overloaded",
    errors.ModelConnectionError: "unreachable",
    errors.ModelTimeoutError: "unreachable",
    errors.IncompleteStreamError: "unreachable",
    errors.ModelRefusalError: "refused",
}
# LangChain passes on each provider's own word for how a response ended, and some integrations add a common one.
ENDING_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
WHOLE = re.compile(r"stop(_sequence)?|end(_turn)?|eos(_token)?|completed?|(tool|function)_(calls?|use)")
# Finish reasons that mean a response was cut short. A reason that matches neither these nor `WHOLE` counts as dropped.
CUT_REASONS: dict[CutReason, re.Pattern[str]] = {
    "length": re.compile(r"length|max_\w*tokens|context"),
    "filtered": re.compile(r"filter|refusal|safety|sensitive|guardrail|recitation|prohibited|blocklist|spii|toxic"),
}


def reason_of(error: Exception, sent: int) -> ErrorReason | None:
    """None means that it is no fault of the provider's. `sent` is an estimate of the request's tokens."""
    if provider_errors.overflow_of(error, sent):
        return "too_long"
    for kind, reason in REASONS.items():
        if isinstance(error, kind):
            return reason
    if isinstance(error, errors.ModelInvalidRequestError):
        return provider_errors.reason_for_rejection(str(error))
    return None


def cut_short(response: AIMessage, *, must_say: bool = False) -> CutReason | None:
    """Why a response is not whole. With `must_say`, one that does not say how it ended was dropped."""
    details = response.response_metadata
    if any(block["type"] == "refusal" for block in response.content_blocks):
        return "filtered"
    if (details.get("prompt_feedback") or {}).get("block_reason"):  # Gemini refused the prompt.
        return "filtered"
    given = [*map(details.get, ENDING_KEYS), (details.get("incomplete_details") or {}).get("reason")]
    words = [once(str(word).lower()) for word in given if word]
    if not words:
        return "dropped" if must_say else None
    for reason, pattern in CUT_REASONS.items():
        if any(map(pattern.search, words)):
            return reason
    return None if any(map(WHOLE.fullmatch, words)) else "dropped"


def once(text: str) -> str:
    """Undo a repetition such as "stopstop", which arises when LangChain joins the metadata of a stream's chunks."""
    return text[: (text + text).find(text, 1)] if text else text
