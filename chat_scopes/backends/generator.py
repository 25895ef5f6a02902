"""Runs an agent that is an async generator."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.runtime.recorder import Recorder
from chat_scopes.values.context import Source, TokenUsage, ToolCall, ToolResult, TurnContext
from chat_scopes.values.text import tokens_in

BURST = 256


async def run(agent: Callable[[TurnContext], AsyncGenerator[Any, None]], recorder: Recorder) -> None:
    write, count = recorder.draft.write, 0
    if conf().MAX_TOKENS_PER_DAY is not None or conf().BUDGET:  # Reporting nothing must not escape a budget.
        texts = [recorder.context.prompt, *(entry.text for entry in recorder.context.history)]
        recorder.begin_request("", sum(map(tokens_in, texts)))
    async with aclosing(agent(recorder.context)) as events:
        async for event in events:
            if isinstance(event, str):
                write(event)
            else:
                await _record(event, recorder)
            count += 1
            if count % BURST == 0:  # A generator that never awaits would keep the loop, and Stop, waiting.
                await asyncio.sleep(0)
    recorder.draft.publish()
    recorder.end_request(None)


async def _record(event: Any, recorder: Recorder) -> None:
    match event:
        case ToolCall():
            await recorder.call(event.id, event.name, event.input)
        case ToolResult() if recorder.is_open(event.id):
            await recorder.result(event.id, event.output, "error" if event.failed else None)
        case ToolResult():
            raise ValueError(f"The agent yielded a ToolResult for {event.id!r}, which is no open ToolCall.")
        case Source():
            recorder.cite(event)
        case TokenUsage():
            recorder.report(event)
        case _:
            raise TypeError(f"An agent yields str, ToolCall, ToolResult, Source or TokenUsage, not {type(event)}.")
    await recorder.save()
