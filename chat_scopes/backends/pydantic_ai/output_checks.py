"""Whether the host's own code may reject or rewrite an agent's text, and what may be stored until it has passed."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic_ai.capabilities import (
    AbstractCapability,
    Hooks,
    Instrumentation,
    ModelFallback,
    RetryOnModelErrors,
    WrapperCapability,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    NativeToolCallPart,
    RetryFeedbackPart,
    TextPart,
    ToolReturnPart,
)

from chat_scopes.backends.pydantic_ai import library_internals

# The hooks that are given a finished response or output, and may raise or return another.
CHECKING_HOOKS = (
    "after_model_request",
    "wrap_model_request",
    "before_output_process",
    "after_output_process",
    "wrap_output_process",
    "after_run",
)


def takes_any_text(output_type: Any) -> bool:
    """Whether any text is a valid output. If not, text is parsed, passed to a function, or sent back to the model."""
    if get_origin(output_type) in (Union, UnionType):
        return any(map(takes_any_text, get_args(output_type)))
    return any(map(takes_any_text, output_type)) if isinstance(output_type, list | tuple) else output_type is str


def has_check(root: AbstractCapability[Any], *ours: AbstractCapability[Any]) -> bool:
    found: list[AbstractCapability[Any]] = []
    root.apply(found.append)
    return any(_checks(each) for each in found if not any(each is own for own in ours))


def without_rejected(messages: list[ModelMessage], rejected: Collection[datetime]) -> list[ModelMessage]:
    """Leave out the responses with these timestamps, and what the model was told about them, which may quote them."""
    kept: list[ModelMessage] = []
    follows_rejected = False
    for message in messages:
        if isinstance(message, ModelResponse):
            follows_rejected = message.timestamp in rejected
            kept += [] if follows_rejected else [message]
        elif not follows_rejected:
            kept.append(message)
        elif parts := [part for part in message.parts if not isinstance(part, RetryFeedbackPart | ToolReturnPart)]:
            kept.append(replace(message, parts=parts))
    return kept


def was_rewritten(response: ModelResponse, output: str) -> bool:
    """Whether a check changed the output, which otherwise is the response's text after its last hosted tool call."""
    texts: list[str] = []
    for part in response.parts:
        if isinstance(part, NativeToolCallPart):
            texts.clear()
        elif isinstance(part, TextPart):
            texts.append(part.content)
    return "".join(output.split()) != "".join("".join(texts).split())


def with_text(response: ModelResponse, text: str) -> ModelResponse:
    others = [part for part in response.parts if not isinstance(part, TextPart)]
    return replace(response, parts=[*others, TextPart(text)])


def _checks(capability: AbstractCapability[Any]) -> bool:
    if isinstance(capability, ModelFallback):
        return library_internals.judges_responses(capability)
    if isinstance(capability, WrapperCapability) and has_check(capability.wrapped):
        return True
    if isinstance(capability, Hooks) and any(library_internals.has_hook(capability, name) for name in CHECKING_HOOKS):
        return True
    harmless = (AbstractCapability, WrapperCapability, Hooks, Instrumentation, RetryOnModelErrors)
    return any(
        all(getattr(type(capability), name) is not getattr(base, name) for base in harmless) for name in CHECKING_HOOKS
    )
