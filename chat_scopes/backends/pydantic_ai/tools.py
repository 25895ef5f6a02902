"""How a Pydantic AI agent's tools run: off the loop, after their call is stored, and with results that fit."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from typing import Any

from asgiref.sync import sync_to_async
from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolRetryError
from pydantic_ai.messages import BaseToolCallPart, ToolCallPart, ToolReturn, ToolReturnPart

from chat_scopes.backends.base import Emit
from chat_scopes.backends.events import CallRaised, CallStarted
from chat_scopes.backends.pydantic_ai import sources, state
from chat_scopes.conf import conf
from chat_scopes.values.context import Cited, Source
from chat_scopes.values.shapes import Failure
from chat_scopes.values.text import shorten, storable_values, tokens_in

SMALLEST_RESULT_TOKENS = 50


class DjangoExecutor(Executor):
    """Runs Pydantic AI's sync callbacks through asgiref. A plain thread would lose Django's language and time zone."""

    def submit(self, run_in_context: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        (callback,) = args
        return asyncio.run_coroutine_threadsafe(sync_to_async(callback)(), asyncio.get_running_loop())


def call_started(call: BaseToolCallPart) -> CallStarted:
    return CallStarted(call.tool_call_id, call.tool_name, call.args_as_dict())


@dataclass
class RecordTools(AbstractCapability[Any]):
    emit: Emit
    # What Pydantic AI's result events leave out, by call id.
    cited: dict[str, list[Source]] = field(default_factory=dict)
    timed_out: set[str] = field(default_factory=set)
    spent: int = 0

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        await self.emit(call_started(call))
        try:
            result = await handler(args)
        except Exception as error:
            await self.emit(CallRaised(call.tool_call_id))
            if isinstance(error, ToolRetryError) and isinstance(
                getattr(error.__cause__, "__context__", 0), TimeoutError
            ):
                self.timed_out.add(call.tool_call_id)
            raise
        if isinstance(result, Cited):
            self.cited[call.tool_call_id], result = list(result.sources), result.value
        else:
            self.cited[call.tool_call_id] = sources.in_result(call.tool_name, result)
        if isinstance(result, ToolReturn):
            return replace(result, return_value=self._fit(result.return_value))
        return self._fit(result)

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        """Half a surrogate pair, from the model itself or a tool, cannot be encoded for the next request."""
        return replace(request_context, messages=[state.mended(message) for message in request_context.messages])

    def failure(self, result: ToolReturnPart) -> Failure | None:
        if result.outcome == "success":
            return None
        if result.outcome in ("denied", "interrupted"):
            return result.outcome
        if result.tool_call_id in self.timed_out:
            return "timeout"
        return "bad_arguments" if result.retry and result.retry.cause == "validation_error" else "error"

    def _fit(self, value: Any) -> Any:
        """A turn's results share a quarter of the context, and each may take half of what is left of that."""
        part = ToolReturnPart("", storable_values(value))
        text = part.model_response_str()
        room = max((conf().CONTEXT_TOKENS // 4 - self.spent) // 2, SMALLEST_RESULT_TOKENS)
        self.spent += min(tokens_in(text), room)
        if tokens_in(text) <= room:
            return part.content
        return [shorten(text, room), *part.files] if part.files else shorten(text, room)
