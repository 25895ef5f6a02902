"""The backend for an agent that is an async generator."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from chat_scopes.backends import compaction, events, generator_state, metering, tool_guard, tool_results
from chat_scopes.backends.base import Done, Emit, Outcome, Paused, Request, ResponseSize
from chat_scopes.backends.events import CallEnded, CallStarted, FilesGiven, RequestDue, RequestEnded, RequestStarted
from chat_scopes.backends.inline_reasoning import ReasoningFilter, opens_tag
from chat_scopes.conf import conf
from chat_scopes.values.context import (
    ApprovalRequest,
    CutShort,
    Decision,
    Question,
    SaveState,
    Source,
    TokenUsage,
    ToolCall,
    ToolResult,
    TurnContext,
)
from chat_scopes.values.file_contents import Attachment, File, FileNotice
from chat_scopes.values.memory import Exchange, State
from chat_scopes.values.text import jsonable, tokens_in

ITEMS_BETWEEN_PAUSES = 256


@dataclass(frozen=True)
class GeneratorBackend:
    agent: Callable[[TurnContext], AsyncGenerator[Any, None]]

    async def run(self, request: Request, emit: Emit) -> Outcome:
        context = generator_state.context_for(request)
        reader, count = _Reader(context, emit, generator_state.repeats_calls(request)), 0
        await emit(RequestDue())
        if conf().has_budget:  # Reporting no usage must not escape a budget.
            await emit(RequestStarted(reader.estimate))
        permits = [partial(reader.is_carried_out_by, decision) for decision in context.decisions if decision.approved]
        with reader.tool_requests.counting, tool_guard.permitting(permits):
            await reader.start_approved_calls()
            async with aclosing(self.agent(context)) as items:
                async for item in items:
                    if isinstance(item, str):
                        await emit(*reader.reasoning.feed(item))
                        reader.response_size.add(len(item))
                    else:
                        await reader.take(item)
                    count += 1
                    if count % ITEMS_BETWEEN_PAUSES == 0:  # A generator that never awaits would block Stop.
                        await asyncio.sleep(0)
        await emit(*reader.end_text(), RequestEnded())
        if files := request.memory.files:
            await emit(FilesGiven({file.id: _notice(file) for file in files}))
        return await reader.conclude()

    def retell(self, exchange: Exchange) -> str:
        return compaction.retell_transcript(exchange)


class _ToolRequests:
    """Counts the requests of agents and models that run while a call is open. The generator may report them too."""

    def __init__(self, emit: Emit) -> None:
        self.counting = ExitStack()
        self._emit = emit
        self._each: set[tuple[int, int]] = set()  # The input and output tokens of each request.
        self._input = self._output = 0  # Of all that the generator has not reported.

    def start(self) -> None:
        self._each, self._input, self._output = set(), 0, 0
        self.counting.enter_context(metering.all_requests(self._record))

    def were_reported_as(self, usage: TokenUsage, *, in_call: bool) -> bool:
        """During the calls any share of their tokens is theirs. Later it must be one request's, or all that is left."""
        tokens = usage.input_tokens, usage.output_tokens
        fits = any(tokens) and usage.input_tokens <= self._input and usage.output_tokens <= self._output
        if not (fits and (in_call or tokens in self._each or tokens == (self._input, self._output))):
            return False
        self._input -= usage.input_tokens
        self._output -= usage.output_tokens
        return True

    async def _record(self, *new: events.Event) -> None:
        for event in new:
            if isinstance(event, RequestEnded) and (used := event.usage):
                self._each.add((used.input_tokens, used.output_tokens))
                self._input += used.input_tokens
                self._output += used.output_tokens
        await self._emit(*new)


class _Reader:
    """Turns the generator's items, other than text, into events."""

    def __init__(self, context: TurnContext, emit: Emit, repeats_calls: bool) -> None:
        self.reasoning, self.response_size = ReasoningFilter(opens_tag("", context.prompt)), ResponseSize()
        self._context, self._emit = context, emit
        self.tool_requests = _ToolRequests(emit)
        self._open_calls: set[str] = set()
        self._last_usage = TokenUsage()
        self._outcome: Outcome = Done()
        self._waiting = Paused()
        self._state = generator_state.encode(context.state)
        self._repeats_calls = repeats_calls
        self._approved_ids = {decision.id for decision in context.decisions if decision.approved}

    async def start_approved_calls(self) -> None:
        for decision in self._context.decisions:
            if decision.approved:
                await self._start_call(CallStarted(decision.id, decision.name, decision.input))

    def is_carried_out_by(self, approved: Decision, run: tool_guard.ToolRun) -> bool:
        """A generator may leave an open call to a library's tool, or to an agent that has asked for it."""
        return approved.id in self._open_calls and tool_guard.carries_out(approved.name, approved.input, run)

    async def conclude(self) -> Outcome:
        if not (self._waiting.calls or self._waiting.questions):
            return self._outcome
        await self._emit(self._dump(self._waiting.calls))
        return self._waiting

    def end_text(self) -> list[events.Event]:
        """Give what the reasoning filter holds, and begin another text."""
        held = self.reasoning.flush(whole=not isinstance(self._outcome, CutShort), model=self._last_usage.model)
        self.reasoning = ReasoningFilter(opens_tag("", self._context.prompt))
        return held

    def estimate(self) -> TokenUsage:
        """The input of a request that the generator has not reported. It holds all of the request before it."""
        last, texts = self._last_usage, [self._context.prompt, *(entry.text for entry in self._context.history)]
        files = [*self._context.files, *(file for entry in self._context.history for file in entry.files)]
        sent = sum(map(tokens_in, texts)) + sum(file.tokens for file in files)
        size = max(sent, last.input_tokens + last.output_tokens)
        return TokenUsage(model=last.model, provider=last.provider, input_tokens=size)

    async def take(self, item: Any) -> None:
        match item:
            case ToolCall() | ToolResult() if item.id in self._waiting_ids():
                raise ValueError(f"The call {item.id!r} waits for the user, so it cannot run in this turn.")
            case ToolCall():
                await self._emit(*self.end_text())
                await self._start_call(CallStarted(item.id, item.name, item.input))
                self.response_size = ResponseSize()
            case ToolResult() if item.id in self._open_calls:
                output, files = tool_results.take_files(item.output)
                output = await tool_results.plain(output)
                await self._emit(CallEnded(item.id, output, "error" if item.failed else None), *files)
                self._close_call(item.id)
                if not self._open_calls:  # The generator will now give the results to its model.
                    await self._emit(RequestDue(tentative=True))
            case ToolResult():
                raise ValueError(f"The agent yielded a ToolResult for {item.id!r}, which is no open ToolCall.")
            case TokenUsage() if self.tool_requests.were_reported_as(item, in_call=bool(self._open_calls)):
                await self._emit(RequestStarted(self.estimate, tentative=True))
            case TokenUsage():  # Another request may follow, and be stopped before it is reported.
                self._last_usage = item
                await self._emit(item, RequestStarted(self.estimate, tentative=True))
            case Source():
                await self._emit(item)
            case File():
                await self._emit(*self.end_text(), item)
            case CutShort():
                self._outcome = item
            case ApprovalRequest() | Question() if item.id in self._waiting_ids() | self._approved_ids:
                raise ValueError(f"The id {item.id!r} has been used in this turn. Each request needs its own.")
            case ApprovalRequest():
                self._close_call(item.id)  # A call that has started may find that it needs approval.
                arguments = await tool_results.plain(item.input)
                self._waiting.calls.append(CallStarted(item.id, item.name, jsonable(arguments), item.metadata))
            case Question():
                self._waiting.questions.append(events.AskedQuestion(item.id, item.text, item.options))
            case SaveState():
                self._state = generator_state.encode(item.state)
                self._repeats_calls &= not item.resumable
                await self._emit(self._dump([]), events.SaveNow())
            case _:
                kinds = (
                    "str, ToolCall, ToolResult, Source, File, ApprovalRequest, Question, SaveState, "
                    "TokenUsage or CutShort"
                )
                raise TypeError(f"An agent yields {kinds}, not {type(item)}.")

    async def _start_call(self, call: CallStarted) -> None:
        """A generator can only be run from its start, so the call is stored with a state that says it would repeat."""
        if not self._open_calls:
            self.tool_requests.start()
        self._open_calls.add(call.id)
        self._repeats_calls = True
        await self._emit(self._dump([]), call)

    def _close_call(self, call_id: str) -> None:
        self._open_calls.discard(call_id)
        if not self._open_calls:
            self.tool_requests.counting.close()

    def _dump(self, waiting: list[CallStarted]) -> State:
        return generator_state.dump(self._state, waiting, repeats_calls=self._repeats_calls)

    def _waiting_ids(self) -> set[str]:
        return {call.id for call in self._waiting.calls} | {question.id for question in self._waiting.questions}


def _notice(file: Attachment) -> FileNotice | None:
    """A generator that has read none of a file's forms had only its `text`."""
    fetched = file.stored.fetched
    if not fetched:
        return file.notice
    if "original" in fetched:
        return None
    return "partly_read" if fetched == {"image"} and file.image_count > 1 else file.gap
