"""How a Pydantic AI agent's tools run: off the loop, after their call is stored, and with results that fit."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isawaitable
from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import ValidationError
from pydantic_ai import AbstractToolset, DeferredToolRequests, RunContext, ToolFailed, ToolsetTool, WrapperToolset
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolRetryError
from pydantic_ai.messages import BaseToolCallPart, ToolCallPart, ToolReturn, ToolReturnPart

from chat_scopes.backends import metering, tool_results
from chat_scopes.backends.base import Approvers, Emit, Paused
from chat_scopes.backends.events import AskedQuestion, CallEnded, CallRaised, CallStarted, Event, ResultShortened
from chat_scopes.backends.pydantic_ai import sizes, sources
from chat_scopes.backends.tool_results import in_sentences
from chat_scopes.values import context_window
from chat_scopes.values.context import Cited
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.shapes import Failure
from chat_scopes.values.text import storable_values


class DjangoExecutor(Executor):
    """Runs Pydantic AI's sync callbacks through asgiref. A plain thread would lose Django's language and time zone."""

    def submit(self, run_in_context: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        (callback,) = args
        return asyncio.run_coroutine_threadsafe(sync_to_async(callback)(), asyncio.get_running_loop())


def call_started(call: BaseToolCallPart) -> CallStarted:
    return CallStarted(call.tool_call_id, call.tool_name, call.args_as_dict())


def paused(requests: DeferredToolRequests) -> Paused:
    questions = []
    for call in requests.calls:
        asked = requests.metadata.get(call.tool_call_id, {})
        if requests.kind(call.tool_call_id) != "question" or "question" not in asked:
            raise NotImplementedError("A tool raised CallDeferred, and a chat has nothing to run it with.")
        questions.append(
            AskedQuestion(call.tool_call_id, asked["question"], asked.get("options") or (), call.tool_name)
        )
    calls = [replace(call_started(c), metadata=requests.metadata.get(c.tool_call_id)) for c in requests.approvals]
    return Paused(calls, questions)


class DjangoValidators(WrapperToolset[Any]):
    """Runs each `args_validator` as a tool is run. Pydantic AI would call it on the loop, where the ORM refuses."""

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            name: replace(tool, args_validator_func=partial(_validate, own))
            if (own := tool.args_validator_func)
            else tool
            for name, tool in (await super().get_tools(ctx)).items()
        }


async def _validate(validator: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    with _validation_errors_told():
        # Through a lambda, since asgiref refuses an `async def`. Calling one on the thread only makes its coroutine.
        result = await sync_to_async(lambda: validator(*args, **kwargs))()
        if isawaitable(result):
            await result


@contextmanager
def _validation_errors_told() -> Iterator[None]:
    """Django's `ValidationError` is written for people, so the model hears it and the turn goes on."""
    try:
        yield
    except ValidationError as error:
        raise ToolFailed(in_sentences(error)) from error


@dataclass
class RecordTools(AbstractCapability[Any]):
    emit: Emit
    approvers: Approvers | None = None
    context_used: int = 0  # The size of the latest request, plus the results since.
    # What Pydantic AI's result events leave out, by call id.
    _details: dict[str, list[Event]] = field(default_factory=dict)
    _timed_out: set[str] = field(default_factory=set)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return DjangoValidators(toolset)

    async def after_tool_validate(self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any) -> Any:
        if self.approvers and not ctx.tool_call_approved and await self.approvers.has_nobody(call.tool_name):
            raise ToolFailed(f"{ErrorText('no_approver')} The call was not run. Tell the user so.")
        return args

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if self.approvers and not ctx.tool_call_approved and self.approvers.must_wait(call.tool_name):
            raise ApprovalRequired
        await self.emit(call_started(call))
        try:
            with metering.langchain_requests(self.emit), _validation_errors_told():
                result = await handler(args)
            return await self._for_model(call, result)
        except CallDeferred:
            raise
        except Exception as error:
            await self.emit(CallRaised(call.tool_call_id))
            if isinstance(error, ToolRetryError) and isinstance(
                getattr(error.__cause__, "__context__", 0), TimeoutError
            ):
                self._timed_out.add(call.tool_call_id)
            raise

    def ended(self, result: ToolReturnPart) -> list[Event]:
        output = result.model_response_str() if result.files else result.content
        call_id = result.tool_call_id
        return [CallEnded(call_id, output, self._failure(result)), *self._details.pop(call_id, [])]

    async def _for_model(self, call: ToolCallPart, result: Any) -> Any:
        details = self._details[call.tool_call_id] = []
        cited, result = (result.sources, result.value) if isinstance(result, Cited) else (None, result)
        rich = result if isinstance(result, ToolReturn) else ToolReturn(result)
        (value, content), files = tool_results.take_files([rich.return_value, rich.content])
        if files:
            await self.emit(*files)
        value = storable_values(await tool_results.plain(value))
        content = await tool_results.plain(content)
        details += sources.in_result(call.tool_name, value) if cited is None else cited
        # A result may take a quarter of the context, and leaves half of what is free for the results that follow.
        total = context_window.current().tokens
        room = max(min(total // 4, (total - self.context_used) // 2), sizes.SMALLEST_RESULT_TOKENS)
        fitted = sizes.fit_result(value, room)
        used = sizes.of_result(fitted)
        fitted_content = content and sizes.fit_content(content, max(room - used, sizes.SMALLEST_RESULT_TOKENS))
        self.context_used += used + sizes.of_content(fitted_content or "")
        if fitted is not value or fitted_content is not content:
            details.append(ResultShortened(call.tool_call_id))
        return replace(rich, return_value=fitted, content=fitted_content) if rich is result else fitted

    def _failure(self, result: ToolReturnPart) -> Failure | None:
        if result.outcome == "success":
            return None
        if result.outcome in ("denied", "interrupted"):
            return result.outcome
        if result.tool_call_id in self._timed_out:
            return "timeout"
        return "bad_arguments" if result.retry and result.retry.cause == "validation_error" else "error"
