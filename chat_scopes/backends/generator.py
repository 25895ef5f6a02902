"""The backend for an agent that is an async generator."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from chat_scopes.backends import compaction, given_files, tool_results
from chat_scopes.backends.base import Done, Emit, Outcome, Request
from chat_scopes.backends.events import CallEnded, CallStarted, FilesGiven, RequestDue, RequestEnded, RequestStarted
from chat_scopes.backends.inline_reasoning import ReasoningFilter
from chat_scopes.conf import conf
from chat_scopes.values.context import CutShort, Source, TokenUsage, ToolCall, ToolResult, TurnContext
from chat_scopes.values.files import Attachment, File, FileNotice
from chat_scopes.values.memory import Exchange, describe_call
from chat_scopes.values.text import tokens_in

ITEMS_BETWEEN_PAUSES = 256


@dataclass(frozen=True)
class GeneratorBackend:
    agent: Callable[[TurnContext], AsyncGenerator[Any, None]]

    async def run(self, request: Request, emit: Emit) -> Outcome:
        context = _with_calls_made(request)
        reader, count = _Reader(context, emit), 0
        await emit(RequestDue())
        if conf().has_budget:  # Reporting no usage must not escape a budget.
            await emit(RequestStarted(reader.estimate))
        async with aclosing(self.agent(context)) as items:
            async for item in items:
                if isinstance(item, str):
                    await emit(*reader.reasoning.feed(item))
                else:
                    await reader.take(item)
                count += 1
                if count % ITEMS_BETWEEN_PAUSES == 0:  # A generator that never awaits would block the loop, and Stop.
                    await asyncio.sleep(0)
        await emit(*reader.reasoning.flush(), RequestEnded())
        if files := request.memory.files:
            await emit(FilesGiven({file.id: _notice(file) for file in files}))
        return reader.outcome

    def retell(self, exchange: Exchange) -> str:
        return compaction.retell_transcript(exchange)


class _Reader:
    """Turns the generator's items, other than text, into events."""

    def __init__(self, context: TurnContext, emit: Emit) -> None:
        self.outcome: Outcome = Done()
        self.reasoning = ReasoningFilter()
        self._context, self._emit = context, emit
        self._open_calls: set[str] = set()
        self._last_usage = TokenUsage()

    def estimate(self) -> TokenUsage:
        """The input of a request that the generator has not reported. It holds all of the request before it."""
        last, texts = self._last_usage, [self._context.prompt, *(entry.text for entry in self._context.history)]
        files = [*self._context.files, *(file for entry in self._context.history for file in entry.files)]
        sent = sum(map(tokens_in, texts)) + sum(file.tokens for file in files)
        size = max(sent, last.input_tokens + last.output_tokens)
        return TokenUsage(model=last.model, provider=last.provider, input_tokens=size)

    async def take(self, item: Any) -> None:
        match item:
            case ToolCall():
                self._open_calls.add(item.id)
                await self._emit(*self.reasoning.flush(), CallStarted(item.id, item.name, item.input))
                self.reasoning = ReasoningFilter()
            case ToolResult() if item.id in self._open_calls:
                self._open_calls.remove(item.id)
                output, files = given_files.take(item.output)
                output = await tool_results.plain(output)
                await self._emit(CallEnded(item.id, output, "error" if item.failed else None), *files)
                if not self._open_calls:  # The generator will now give the results to its model.
                    await self._emit(RequestDue())
            case ToolResult():
                raise ValueError(f"The agent yielded a ToolResult for {item.id!r}, which is no open ToolCall.")
            case TokenUsage():  # Another request may follow, and be stopped before it is reported.
                self._last_usage = item
                await self._emit(item, RequestStarted(self.estimate, tentative=True))
            case Source():
                await self._emit(item)
            case File():
                await self._emit(*self.reasoning.flush(), item)
                self.reasoning = ReasoningFilter()
            case CutShort():
                self.outcome = item
            case _:
                kinds = "str, ToolCall, ToolResult, Source, File, TokenUsage or CutShort"
                raise TypeError(f"An agent yields {kinds}, not {type(item)}.")


def _notice(file: Attachment) -> FileNotice | None:
    """A generator that has read none of a file's forms had only its `text`."""
    return None if file.stored.fetched else file.notice


def _with_calls_made(request: Request) -> TurnContext:
    """A generator's history has no tool calls, so a turn that carries an answer on is told of them in its prompt."""
    calls = [describe_call(part) for part in request.memory.answer_so_far() if part["type"] == "tool"]
    return replace(request.context, prompt="\n\n".join([*calls, request.context.prompt])) if calls else request.context
