"""What a LangChain model's errors and finish reasons mean for a turn."""

from langchain_core import exceptions as errors
from langchain_core.messages import BaseMessage

from chat_scopes.backends.refusals import reason_for_rejection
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
    errors.ModelRefusalError: "refused",
}
# LangChain passes on each provider's own word for how a response ended.
ENDINGS: dict[str, CutReason] = {
    "length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "filtered",
    "refusal": "filtered",
    "safety": "filtered",
}


def reason_of(error: Exception) -> ErrorReason | None:
    """None means that it is no fault of the provider's."""
    if isinstance(error, errors.ModelError) and _is_too_long(error):
        return "too_long"
    for kind, reason in REASONS.items():
        if isinstance(error, kind):
            return reason
    return reason_for_rejection(str(error)) if isinstance(error, errors.ModelInvalidRequestError) else None


def _is_too_long(error: Exception) -> bool:
    """LangChain knows an overflow by its wording. The provider's own error, which it extends, has a code."""
    return getattr(error, "code", None) == "context_length_exceeded" or getattr(error, "status_code", None) == 413


def cut_short(response: BaseMessage) -> CutReason | None:
    details = response.response_metadata
    incomplete = details.get("incomplete_details") or {}
    ending = details.get("finish_reason") or details.get("stop_reason") or incomplete.get("reason")
    return ENDINGS.get(str(ending).lower())
