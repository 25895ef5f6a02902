"""This backend's state is Pydantic AI's messages. What a turn's state lacks is rebuilt from its transcript."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    repair_messages,
)

from chat_scopes.backends.compaction import retell_file
from chat_scopes.backends.pydantic_ai import sizes
from chat_scopes.backends.pydantic_ai.attachments import with_references
from chat_scopes.values.memory import CONTINUE, SUMMARY_LEAD, Exchange, Memory, State, describe_call
from chat_scopes.values.shapes import WAITING
from chat_scopes.values.text import storable_values

FORMAT = "pydantic-ai/1"
DECLINED = "The user did not approve this call, so it was not run."
UNANSWERED = "The user did not answer this question, and wrote a new message instead."


def dump(messages: list[ModelMessage]) -> State:
    plain = storable_values(ModelMessagesTypeAdapter.dump_python(messages, mode="json", fallback=str))
    return State(format=FORMAT, data=plain, tokens=sizes.of_messages(messages))


def history(memory: Memory, *, deciding: bool) -> list[ModelMessage]:
    """A history that a strict provider accepts. When `deciding`, the last calls stay open for their decisions."""
    messages: list[ModelMessage] = [from_user(f"{SUMMARY_LEAD}\n\n{memory.summary}")] if memory.summary else []
    triggers = [exchange.trigger for exchange in memory.exchanges[1:]] + ["approval" if deciding else ""]
    for exchange, next_trigger in zip(memory.exchanges, triggers, strict=False):
        own = list(_messages(exchange))
        if exchange.turn_status in WAITING and next_trigger != "approval":
            own.extend(_declined(own))
        messages.extend(own)
    return repair_messages(list(pruned(messages)), repair_last_response=not deciding)


def pruned(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Leave out what providers refuse, and old system prompts, which each turn renews."""
    for message in messages:
        if isinstance(message, ModelResponse):
            if parts := _acceptable_parts(message):
                yield replace(message, parts=parts)
        elif asked := [part for part in message.parts if not isinstance(part, SystemPromptPart)]:
            yield replace(message, parts=asked)


def retell(exchange: Exchange) -> str:
    """An exchange as text for the summariser, with tool calls as the model saw them, not as the transcript does."""
    lines = list(map(retell_file, exchange.files))
    for part in (part for message in _messages(exchange) for part in message.parts):
        if isinstance(part, UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            lines += [
                f"User: {item if isinstance(item, str) else getattr(item, 'content', '[a file]')}" for item in items
            ]
        elif isinstance(part, TextPart):
            lines.append(f"Assistant: {part.content}")
        elif isinstance(part, BaseToolCallPart):
            lines.append(f"Call of {part.tool_name}: {part.args_as_json_str()}")
        elif isinstance(part, ToolReturnPart):
            lines.append(f"Result of {part.tool_name} ({part.outcome}): {part.model_response_str()}")
    return "\n".join(lines)


def from_user(text: str) -> ModelRequest:
    return ModelRequest([UserPromptPart(text)])


def _messages(exchange: Exchange) -> Iterator[ModelMessage]:
    stored, covered = _load(exchange.state)
    if stored:
        yield from _with_answers(stored, exchange)
    elif exchange.prompt or exchange.trigger == "continuation":
        yield ModelRequest([UserPromptPart(with_references(exchange.prompt or CONTINUE, exchange.files))])
    # After the state may come a response that was never finished. A call that only the transcript has, such as one
    # that the provider ran there, is told in words: a provider would refuse it as a call of a tool that it lacks.
    recorded = {part.tool_name for message in stored for part in message.parts if isinstance(part, ToolCallPart)}
    for part in exchange.parts[covered:]:
        if part["type"] == "text":
            yield ModelResponse([TextPart(part["text"])])
        elif part["type"] == "tool" and part["name"] not in recorded:
            yield from_user(describe_call(part))


def _load(stored: State | None) -> tuple[list[ModelMessage], int]:
    """Return the messages, and how many of the answer's parts they account for."""
    if stored and stored.format == FORMAT:
        with suppress(ValueError):
            return ModelMessagesTypeAdapter.validate_python(stored.data), stored.parts
    return [], 0


def _acceptable_parts(response: ModelResponse) -> list[Any]:
    """Without blank text, or none if nothing else is said or called."""
    filled = [part for part in response.parts if not (isinstance(part, TextPart) and not part.content.strip())]
    if not any(isinstance(part, TextPart | BaseToolCallPart) for part in filled):
        return []
    # A response with reasoning must go back exactly as it came, blank text included.
    return list(response.parts) if any(isinstance(part, ThinkingPart) for part in filled) else filled


def _with_answers(messages: list[ModelMessage], exchange: Exchange) -> list[ModelMessage]:
    """Add the user's answers as the results of their calls, so that they hold whatever becomes of the next turn."""
    answers = [
        ToolReturnPart(call.tool_name, UNANSWERED, call.tool_call_id, outcome="denied")
        if (answer := exchange.questions[call.tool_call_id]) is None
        else ToolReturnPart(call.tool_name, answer, call.tool_call_id)
        for call in (_open_calls(messages) if exchange.questions else ())
        if call.tool_call_id in exchange.questions
    ]
    return [*messages, ModelRequest(answers)] if answers else messages


def _declined(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    calls = _open_calls(messages)
    yield ModelRequest(
        [ToolReturnPart(each.tool_name, DECLINED, each.tool_call_id, outcome="denied") for each in calls]
    )


def _open_calls(messages: list[ModelMessage]) -> list[ToolCallPart]:
    calls: dict[str, ToolCallPart] = {}
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCallPart):
            calls[part.tool_call_id] = part
        elif isinstance(part, ToolReturnPart):
            calls.pop(part.tool_call_id, None)
    return list(calls.values())
