"""This backend's state is Pydantic AI's messages. Where a turn has none, they are rebuilt from its transcript."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from operator import is_
from typing import Any

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    repair_messages,
)

from chat_scopes.values.memory import CONTINUE, SUMMARY_LEAD, Exchange, Memory, State
from chat_scopes.values.shapes import Part
from chat_scopes.values.text import UNSTORABLE, shorten, storable, storable_values, tokens_in

FORMAT = "pydantic-ai/1"
DECLINED = "The user did not approve this call, so it was not run."


def dump(messages: list[ModelMessage]) -> State:
    plain = storable_values(ModelMessagesTypeAdapter.dump_python(messages, mode="json", fallback=str))
    return State(format=FORMAT, data=plain, tokens=size(messages))


def mended(message: Any) -> Any:
    """The message with storable text, or the same object if it needs no change."""
    parts: list[Any] = list(message.parts)
    for index, part in enumerate(parts):
        name = "args" if isinstance(part, BaseToolCallPart) else "content"
        if isinstance(text := getattr(part, name, None), str) and UNSTORABLE.search(text):
            parts[index] = replace(part, **{name: storable(text)})
    return message if all(map(is_, parts, message.parts)) else replace(message, parts=parts)


def size(messages: Iterable[ModelMessage]) -> int:
    total = 0
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, BaseToolReturnPart):
            total += tokens_in(part.model_response_str())
        elif isinstance(part, BaseToolCallPart):
            total += tokens_in(str(part.args))
        elif isinstance(content := getattr(part, "content", None), str):
            total += tokens_in(content)
    return total


def history(memory: Memory, *, resuming: bool) -> list[ModelMessage]:
    """A history that a strict provider accepts. When `resuming`, the last calls stay open for their decisions."""
    messages: list[ModelMessage] = [_asked(f"{SUMMARY_LEAD}\n\n{memory.summary}")] if memory.summary else []
    triggers = [exchange.trigger for exchange in memory.exchanges[1:]] + ["approval" if resuming else ""]
    for exchange, next_trigger in zip(memory.exchanges, triggers, strict=False):
        own = list(_messages(exchange))
        if exchange.turn_status == "awaiting_approval" and next_trigger != "approval":
            own.extend(_declined(own))
        messages.extend(own)
    return repair_messages(list(pruned(messages)), repair_last_response=not resuming)


def with_short_results(messages: list[ModelMessage], tokens: int) -> list[ModelMessage]:
    """The same messages, with their tool results cut to share this many tokens."""
    results = sum(isinstance(part, ToolReturnPart) for message in messages for part in message.parts)

    def cut(part: ToolReturnPart) -> ToolReturnPart:
        return replace(part, content=shorten(part.model_response_str(wrap_if_error=False), max(tokens // results, 200)))

    return [
        replace(message, parts=[cut(part) if isinstance(part, ToolReturnPart) else part for part in message.parts])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]


def _messages(exchange: Exchange) -> Iterator[ModelMessage]:
    stored, covered = _load(exchange.state)
    if stored:
        yield from stored
    elif exchange.prompt or exchange.trigger == "continuation":
        yield _asked(exchange.prompt or CONTINUE)
    # A stopped answer may have text that came after its state was recorded. Its tool calls are all in the state.
    yield from _from_transcript(part for part in exchange.parts[covered:] if not stored or part["type"] == "text")


def _load(stored: State | None) -> tuple[list[ModelMessage], int]:
    """Return the messages, and how many of the answer's parts they account for."""
    if stored and stored.format == FORMAT:
        with suppress(ValueError):
            return ModelMessagesTypeAdapter.validate_python(stored.data), stored.parts
    return [], 0


def _from_transcript(parts: Iterable[Part]) -> Iterator[ModelMessage]:
    for part in parts:
        if part["type"] == "text":
            yield ModelResponse([TextPart(part["text"])])
        elif part["type"] == "tool":
            name, call_id = part["name"], part["toolCallId"]
            arguments = part["input"] if isinstance(part["input"], dict) else {}
            result = part["output"] if part["state"] == "done" else f"No result: {part['state']}."
            yield ModelResponse([ToolCallPart(name, arguments, call_id)])
            yield ModelRequest([ToolReturnPart(name, result, call_id)])


def _declined(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    unanswered: dict[str, ToolCallPart] = {}
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCallPart):
            unanswered[part.tool_call_id] = part
        elif isinstance(part, ToolReturnPart):
            unanswered.pop(part.tool_call_id, None)
    yield ModelRequest([ToolReturnPart(c.tool_name, DECLINED, key, outcome="denied") for key, c in unanswered.items()])


def pruned(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Leave out blank responses, which providers refuse, and old system prompts, which each turn renews."""
    for message in messages:
        if isinstance(message, ModelResponse):
            parts = [part for part in message.parts if not isinstance(part, TextPart) or part.content.strip()]
            if any(isinstance(part, TextPart | BaseToolCallPart) for part in parts):
                yield replace(message, parts=parts)
        elif asked := [part for part in message.parts if not isinstance(part, SystemPromptPart)]:
            yield replace(message, parts=asked)


def _asked(text: str) -> ModelRequest:
    return ModelRequest([UserPromptPart(text)])
