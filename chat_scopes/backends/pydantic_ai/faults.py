"""What a provider's errors and finish reasons mean for a turn."""

import json
import sys
from dataclasses import dataclass

from pydantic_ai import exceptions as errors
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import Model

from chat_scopes.backends import provider_errors
from chat_scopes.backends.pydantic_ai.model_facts import underlying
from chat_scopes.values.context import CutReason
from chat_scopes.values.context_window import Overflow
from chat_scopes.values.shapes import ErrorReason

# Finish reasons that Pydantic AI does not translate: Gemini's, and those of servers that speak OpenAI's protocol.
OTHER_ENDINGS: dict[str, CutReason] = {
    "model_length": "length",
    "max_tokens": "length",
    "sensitive": "filtered",
    "other": "dropped",
    "error": "dropped",
    "abort": "dropped",
    "network_error": "dropped",
    "insufficient_system_resource": "dropped",
}
MISCONFIGURED = (
    errors.ModelAuthenticationError,
    errors.ModelNotFoundError,
    errors.ModelQuotaExceededError,
    errors.ModelSchemaTooComplexError,
    errors.UserError,
)


@dataclass(frozen=True)
class Fault:
    reason: ErrorReason
    passing: bool = False  # The same request may well work a moment later.
    retry_after: float | None = None
    broke_off: bool = False  # The provider said nothing: its stream just stopped.


DROPPED = Fault("unreachable", passing=True, broke_off=True)


def of_error(error: BaseException) -> Fault | None:
    """Classify what a model request raised. None means that it is no fault of the provider's."""
    if isinstance(error, errors.FallbackExceptionGroup):  # Every model failed. If one may recover, wait for that one.
        found = [fault for each in error.exceptions if (fault := of_error(each))]
        return max(found, key=lambda fault: (fault.passing, fault.reason == "too_long"), default=None)
    if isinstance(error, errors.ModelAPIError) and overflow_of(error):
        return Fault("too_long")
    if isinstance(error, MISCONFIGURED):
        return Fault("misconfigured")
    if isinstance(error, errors.ContentFilterError):
        return Fault("refused")
    if not isinstance(error, errors.ModelAPIError):
        return None
    match error:
        case errors.ModelRequestRejectedError():
            return Fault(provider_errors.reason_for_rejection(str(error.body)))
        case errors.ModelRateLimitError():
            return Fault("rate_limited", passing=True, retry_after=error.retry_after)
        case errors.ModelUnavailableError() | errors.ModelServerError():
            return Fault("overloaded", passing=True, retry_after=error.retry_after)
        case errors.ModelConnectionError() | errors.ModelRequestTimeout() | errors.ModelEmptyResponseError():
            return DROPPED
    return Fault("error", passing=error.in_stream)


def overflow_of(error: BaseException, sent: int = 0) -> Overflow | None:
    """If the request had too many tokens or bytes. `sent` is an estimate of its tokens, if there is one."""
    if isinstance(error, errors.FallbackExceptionGroup):
        return next(filter(None, (overflow_of(each, sent) for each in error.exceptions)), None)
    if isinstance(error, errors.ModelContextWindowExceededError):
        return provider_errors.sizes_in(error)
    return provider_errors.overflow_of(error, sent)


def cut_short(response: ModelResponse, model: Model | None) -> CutReason | None:
    """Why a response that raised nothing is not whole, if it is not."""
    if response.finish_reason == "length":
        return "length"
    if response.finish_reason == "content_filter":
        return "filtered"
    if response.state == "incomplete" or (response.finish_reason == "error" and (response.text or response.tool_calls)):
        return "dropped"
    given = (response.provider_details or {}).get("finish_reason")
    if response.finish_reason is None and given:
        return OTHER_ENDINGS.get(str(given).lower())
    # For a chat completions stream with no finish reason, Pydantic AI reports "stop" and leaves out this detail.
    if not given and _is_chat_completion(response, model):
        # Some servers never send one. Calls with whole arguments show that nothing is missing.
        return None if response.tool_calls and all(map(_is_whole, response.tool_calls)) else "dropped"
    return None


def _is_chat_completion(response: ModelResponse, model: Model | None) -> bool:
    openai = sys.modules.get("pydantic_ai.models.openai")  # It is an extra. If it is in use, it has been imported.
    if not (model and openai):
        return False
    served_by = (each for each in underlying(model) if each.system == response.provider_name)
    return any(isinstance(each, openai.OpenAIChatModel) for each in served_by)


def _is_whole(call: ToolCallPart) -> bool:
    try:
        return isinstance(json.loads(call.args) if isinstance(call.args, str) else call.args, dict)
    except ValueError:
        return False
