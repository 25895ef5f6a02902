"""Prepares each request for its provider, and tidies each response before the agent acts on it."""

from dataclasses import dataclass, replace
from operator import is_
from typing import Any
from uuid import uuid4

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BaseToolCallPart, ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from chat_scopes.backends import inline_reasoning
from chat_scopes.backends.inline_reasoning import CLOSE, OPEN, opens_tag, without_reasoning
from chat_scopes.backends.pydantic_ai import faults, output_checks
from chat_scopes.backends.pydantic_ai.model_facts import FOR_OWN_PROVIDER_ONLY, name_of, underlying
from chat_scopes.values.text import UNSTORABLE, storable

# In a response's metadata: whether its text began as reasoning. The next request to that model goes by it.
OPENED = "chat_scopes_opened_think"


@dataclass
class TidyRequests(AbstractCapability[Any]):
    latest: ModelRequestContext | None = None
    has_check: bool = False  # Whether another capability of the run may reject or rewrite a response.
    is_foreign: bool = False  # Whether the user has chosen another provider than the agent's own.

    async def before_run(self, ctx: RunContext[Any]) -> None:
        self.has_check = bool(ctx.root_capability and output_checks.has_check(ctx.root_capability, self))

    def opened(self, response: ModelResponse) -> bool | None:
        """Whether the text of this response to the latest request begins as reasoning, if that is known."""
        if self.latest is None or any(isinstance(part, ThinkingPart) for part in response.parts):
            return False
        name = name_of(self.latest.model, response.model_name)
        if inline_reasoning.never_opens_tag(name):
            return False
        for earlier in reversed(self.latest.messages):
            is_same_model = isinstance(earlier, ModelResponse) and earlier.model_name == response.model_name
            if is_same_model and OPENED in (earlier.metadata or {}):
                return bool((earlier.metadata or {})[OPENED])
        return opens_tag(name, CLOSE if _was_given_the_tag(self.latest) else "")

    async def before_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        """Half a surrogate pair, from the model itself or a tool, cannot be encoded for the next request."""
        return replace(request_context, messages=[_with_storable_text(each) for each in request_context.messages])

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        """Turn off the SDK's own retries. Ours tell the reader, and must not be multiplied by them."""
        self.latest = request_context
        settings: Any = dict(request_context.model_settings or {})
        if self.is_foreign:  # The model adds any that are its own again.
            settings = {name: value for name, value in settings.items() if name not in FOR_OWN_PROVIDER_ONLY}
        if not any("max_retries" in model.unsupported_settings for model in underlying(request_context.model)):
            settings["max_retries"] = 0
        return replace(request_context, model_settings=settings)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Give each call an id of its own, as providers demand but some models do not, and drop inline reasoning."""
        earlier = (each for each in request_context.messages if isinstance(each, ModelResponse))
        used = {call.tool_call_id for each in earlier for call in each.tool_calls} if response.tool_calls else set()
        opened, whole = self.opened(response), not faults.cut_short(response, request_context.model)
        if whole:
            _learn_from(response, request_context)
        parts, notes = list(response.parts), {}
        for index, part in enumerate(parts):
            if isinstance(part, ToolCallPart):
                if not part.tool_call_id or part.tool_call_id in used:
                    parts[index] = replace(part, tool_call_id=f"call_{uuid4().hex[:24]}")
                used.add(part.tool_call_id)
            elif isinstance(part, TextPart) and part.content.strip():
                text = without_reasoning(part.content, opened, whole=whole)
                if text != part.content:
                    parts[index] = replace(part, content=text, citations=None)
                    notes = {OPENED: not part.content.lstrip().startswith(OPEN)}
                elif whole and opened is not False and not response.tool_calls:
                    notes = {OPENED: False}
                opened = False  # A template opens the tag once.
        if not notes and all(map(is_, parts, response.parts)):
            return response
        return replace(response, parts=parts, metadata={**(response.metadata or {}), **notes} or None)


def _was_given_the_tag(request: ModelRequestContext) -> bool:
    return any(CLOSE in str(getattr(part, "content", "")) for part in request.messages[-1].parts)


def _learn_from(response: ModelResponse, request: ModelRequestContext) -> None:
    """Tell other conversations whether this model's text begins as reasoning."""
    text = next((part.content for part in response.parts if isinstance(part, TextPart)), "")
    reasoned_apart = any(isinstance(part, ThinkingPart) for part in response.parts)
    began = not reasoned_apart and inline_reasoning.began_as_reasoning(text)
    if text.strip() and not (_was_given_the_tag(request) if began else response.tool_calls):
        inline_reasoning.learn(name_of(request.model, response.model_name), began)


def _with_storable_text(message: Any) -> Any:
    parts: list[Any] = list(message.parts)
    for index, part in enumerate(parts):
        name = "args" if isinstance(part, BaseToolCallPart) else "content"
        if isinstance(text := getattr(part, name, None), str) and UNSTORABLE.search(text):
            parts[index] = replace(part, **{name: storable(text)})
    return message if all(map(is_, parts, message.parts)) else replace(message, parts=parts)
