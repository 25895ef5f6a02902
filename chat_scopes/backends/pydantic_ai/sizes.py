"""Estimates how much of the context Pydantic AI's messages take, and cuts tool results to fit."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from chat_scopes.values.text import shorten, tokens_in

# About the most that providers charge for an image. Large files count by their bytes instead, at a rate that keeps a
# context of 100,000 tokens under the providers' limits on a request's size.
FILE_TOKENS = 1600
FILE_BYTES_PER_TOKEN = 150
SMALLEST_RESULT_TOKENS = 200
FILE_LEFT_OUT = "[A file is left out here, because it does not fit the context.]"


def of_messages(messages: Iterable[ModelMessage]) -> int:
    return sum(_of_part(part) for message in messages for part in message.parts)


def of_request(request: ModelRequestContext) -> int:
    """All that a request sends: its messages, instructions and tool definitions."""
    parameters = request.model_request_parameters
    tools = [*parameters.function_tools, *parameters.output_tools]
    definitions = json.dumps(
        [[tool.name, tool.description, tool.parameters_json_schema] for tool in tools], default=str
    )
    instructions = sum(tokens_in(part.content) for part in parameters.instruction_parts or ())
    return of_messages(request.messages) + instructions + (tokens_in(definitions) if tools else 0)


def of_content(content: Any) -> int:
    """Text, a file, or a list of those."""
    if isinstance(content, str):
        return tokens_in(content)
    if isinstance(content, Sequence):
        return sum(map(of_content, content))
    if isinstance(content, BinaryContent):
        return max(FILE_TOKENS, len(content.data) // FILE_BYTES_PER_TOKEN)
    return FILE_TOKENS if hasattr(content, "media_type") else of_content(getattr(content, "content", ""))


def of_result(value: Any) -> int:
    return _of_part(ToolReturnPart("", value))


def fit_result(value: Any, tokens: int) -> Any:
    """Return the same object if it fits, else a shorter result that says what is missing."""
    part = ToolReturnPart("", value)
    if _of_part(part) <= tokens:
        return value
    text = part.model_response_str(wrap_if_error=False)
    return fit_content([text, *part.files], tokens) if part.files else shorten(text, tokens)


def fit_content(content: Any, tokens: int) -> Any:
    """Like `fit_result`, for text and files that reach the model as a user's content."""
    if of_content(content) <= tokens:
        return content
    if isinstance(content, str):
        return shorten(content, tokens)
    fitted = []
    for item in content:
        text = item if isinstance(item, str) else getattr(item, "content", None)
        if of_content(item) > tokens:
            item = shorten(text, max(tokens, SMALLEST_RESULT_TOKENS)) if isinstance(text, str) else FILE_LEFT_OUT
        fitted.append(item)
        tokens = max(0, tokens - of_content(item))
    return fitted


def with_short_results(messages: list[ModelMessage], tokens: int) -> tuple[list[ModelMessage], list[str]]:
    """Cut the tool results in these messages to share this many tokens. Also returns the ids of the calls cut."""
    count = sum(isinstance(part, ToolReturnPart) for message in messages for part in message.parts)
    share, cut_ids = max(tokens // max(count, 1), SMALLEST_RESULT_TOKENS), []

    def shortened(request: ModelRequest) -> ModelRequest:
        parts, last_call = list(request.parts), None
        for index, part in enumerate(parts):
            if isinstance(part, ToolReturnPart):
                content, last_call = fit_result(part.content, share), part.tool_call_id
            elif isinstance(part, UserPromptPart) and last_call:  # The `content` of a `ToolReturn`.
                content = fit_content(part.content, share)
            else:
                continue
            if content is not part.content:
                parts[index] = replace(part, content=content)
                cut_ids.append(last_call)
        return replace(request, parts=parts)

    return [shortened(message) if isinstance(message, ModelRequest) else message for message in messages], cut_ids


def _of_part(part: Any) -> int:
    if isinstance(part, BaseToolReturnPart):
        return tokens_in(part.model_response_str()) + of_content(part.files)
    if isinstance(part, BaseToolCallPart):
        return tokens_in(str(part.args))
    return of_content(getattr(part, "content", ""))
