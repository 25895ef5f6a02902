"""Prepares each request for its provider, and tidies each response before the agent acts on it."""

from dataclasses import dataclass, replace
from operator import is_
from typing import Any
from uuid import uuid4

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BaseToolCallPart, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from chat_scopes.backends.inline_reasoning import without_reasoning
from chat_scopes.backends.pydantic_ai.models import underlying
from chat_scopes.values.text import UNSTORABLE, storable


@dataclass
class TidyRequests(AbstractCapability[Any]):
    latest: ModelRequestContext | None = None

    async def before_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        """Half a surrogate pair, from the model itself or a tool, cannot be encoded for the next request."""
        return replace(request_context, messages=[_with_storable_text(each) for each in request_context.messages])

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        """Turn off the SDK's own retries. Ours tell the reader, and must not be multiplied by them."""
        self.latest = request_context
        if any("max_retries" in model.unsupported_settings for model in underlying(request_context.model)):
            return request_context
        return replace(request_context, model_settings={**(request_context.model_settings or {}), "max_retries": 0})

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Give each call an id of its own, as providers demand but some models do not, and drop inline reasoning."""
        earlier = (each for each in request_context.messages if isinstance(each, ModelResponse))
        used = {call.tool_call_id for each in earlier for call in each.tool_calls} if response.tool_calls else set()
        parts = list(response.parts)
        for index, part in enumerate(parts):
            if isinstance(part, ToolCallPart):
                if not part.tool_call_id or part.tool_call_id in used:
                    parts[index] = replace(part, tool_call_id=f"call_{uuid4().hex[:24]}")
                used.add(part.tool_call_id)
            elif isinstance(part, TextPart) and (text := without_reasoning(part.content)) != part.content:
                parts[index] = replace(part, content=text, citations=None)
        return response if all(map(is_, parts, response.parts)) else replace(response, parts=parts)


def _with_storable_text(message: Any) -> Any:
    parts: list[Any] = list(message.parts)
    for index, part in enumerate(parts):
        name = "args" if isinstance(part, BaseToolCallPart) else "content"
        if isinstance(text := getattr(part, name, None), str) and UNSTORABLE.search(text):
            parts[index] = replace(part, **{name: storable(text)})
    return message if all(map(is_, parts, message.parts)) else replace(message, parts=parts)
