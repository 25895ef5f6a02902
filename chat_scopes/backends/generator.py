"""The backend for an agent that is an async generator."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from chat_scopes.backends.base import Done, Emit, Outcome, Request
from chat_scopes.backends.events import CallEnded, CallStarted, Event, RequestEnded, RequestStarted
from chat_scopes.conf import conf
from chat_scopes.values.context import Source, TokenUsage, ToolCall, ToolResult, TurnContext
from chat_scopes.values.text import tokens_in

ITEMS_BETWEEN_PAUSES = 256


@dataclass(frozen=True)
class GeneratorBackend:
    agent: Callable[[TurnContext], AsyncGenerator[Any, None]]

    async def run(self, request: Request, emit: Emit) -> Outcome:
        context, count = request.context, 0
        open_calls: set[str] = set()
        if conf().MAX_TOKENS_PER_DAY is not None or conf().BUDGET:  # Reporting no usage must not escape a budget.
            texts = [context.prompt, *(entry.text for entry in context.history)]
            await emit(RequestStarted("", sum(map(tokens_in, texts))))
        async with aclosing(self.agent(context)) as items:
            async for item in items:
                await emit(item if isinstance(item, str) else _as_event(item, open_calls))
                count += 1
                if count % ITEMS_BETWEEN_PAUSES == 0:  # A generator that never awaits would block the loop, and Stop.
                    await asyncio.sleep(0)
        await emit(RequestEnded())
        return Done()


def _as_event(item: Any, open_calls: set[str]) -> Event:
    match item:
        case ToolCall():
            open_calls.add(item.id)
            return CallStarted(item.id, item.name, item.input)
        case ToolResult() if item.id in open_calls:
            open_calls.remove(item.id)
            return CallEnded(item.id, item.output, "error" if item.failed else None)
        case ToolResult():
            raise ValueError(f"The agent yielded a ToolResult for {item.id!r}, which is no open ToolCall.")
        case Source() | TokenUsage():
            return item
        case _:
            raise TypeError(f"An agent yields str, ToolCall, ToolResult, Source or TokenUsage, not {type(item)}.")
