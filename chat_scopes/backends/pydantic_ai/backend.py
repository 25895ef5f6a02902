"""Runs a Pydantic AI agent for one turn. The model is called in `Run._attempt`."""

import asyncio
import json
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from copy import copy
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent, AgentRun, DeferredToolRequests, DeferredToolResults, ToolDenied, UsageLimits, messages
from pydantic_ai.exceptions import ModelContextWindowExceededError, UserError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, PartDeltaEvent, TextPartDelta
from pydantic_ai.usage import RunUsage

from chat_scopes.backends import compaction, events
from chat_scopes.backends.base import Done, Emit, Outcome, Paused, PlainModel, Request
from chat_scopes.backends.pydantic_ai import sources, state
from chat_scopes.backends.pydantic_ai.tools import DjangoExecutor, RecordTools, call_started
from chat_scopes.conf import conf
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.text import jsonable


@dataclass(frozen=True)
class PydanticBackend:
    agent: Agent[Any, Any]
    model: Any  # In place of the agent's own, if not None.
    summary_model: PlainModel | None

    async def run(self, request: Request, emit: Emit) -> Outcome:
        with Agent.using_thread_executor(DjangoExecutor()):
            return await Run(self, request, emit).answer()


class Run:
    def __init__(self, backend: PydanticBackend, request: Request, emit: Emit) -> None:
        self._agent, self._model, self._summary_model = backend.agent, backend.model, backend.summary_model
        self._request, self._emit = request, emit
        self._tools = RecordTools(emit)
        self._calls: dict[str, messages.ToolCallPart] = {}
        self._wrote_text = False
        # This turn's messages so far, and those of them that an earlier attempt made.
        self._own: list[ModelMessage] = []
        self._carried: list[ModelMessage] = []

    async def answer(self) -> Outcome:
        memory, decisions = self._request.memory, self._request.decisions
        earlier: list[ModelMessage] = []
        if memory.exchanges or memory.summary:
            earlier = await asyncio.to_thread(state.history, memory, resuming=bool(decisions))
        approvals: dict[str, Any] = {key: approved or ToolDenied(state.DECLINED) for key, approved in decisions.items()}
        results = DeferredToolResults(approvals=approvals) if decisions else None
        try:
            return await self._attempt(self._request.context.prompt or None, earlier, results)
        except ModelContextWindowExceededError:
            await self._emit(events.RequestEnded(failure="error"))
        # Try once more with less. This resumes at the refused request, so no tool runs again.
        self._carried = state.with_short_results(self._own, min(state.size(self._own), conf().CONTEXT_TOKENS) // 8)
        memory = await compaction.compact(memory, self._summary_model, self._emit, overflowed=True)
        earlier = state.history(memory, resuming=bool(decisions))
        return await self._attempt(None, [*earlier, *state.pruned(self._carried)], None)

    async def _attempt(self, prompt: str | None, earlier: list[ModelMessage], results: Any) -> Outcome:
        earlier_tokens = state.size(earlier)
        async with AsyncExitStack() as stack:
            run = await self._start(stack, prompt, earlier, results)
            async for node in run:
                if Agent.is_model_request_node(node):
                    self._update_own(run, [] if node.is_resuming_without_prompt else [node.request])
                    await self._emit(events.RequestStarted(self._model_name(), earlier_tokens + state.size(self._own)))
                    async with node.stream(run.ctx) as stream:
                        await self._read_response(stream)
                        response = stream.response
                    await self._end_response(run, response)
                elif Agent.is_call_tools_node(node):
                    async with node.stream(run.ctx) as tool_events:
                        await self._read_results(run, tool_events)
            await self._emit(state.dump(self._update_own(run, [])))
            assert run.result
            return await self._conclude(run.result.output, by_tool=bool(run.result.response.tool_calls))

    async def _start(
        self, stack: AsyncExitStack, prompt: str | None, earlier: list[ModelMessage], results: Any
    ) -> AgentRun[Any, Any]:
        options: dict[str, Any] = {
            "message_history": await self._with_system_prompt(earlier),
            "deferred_tool_results": results,
            "deps": self._request.context,
            "model": self._model,
            "capabilities": [self._tools],
            "usage_limits": UsageLimits(request_limit=None),
            "conversation_id": str(self._request.context.conversation_id),
            "infer_name": False,
        }
        may_pause = [self._agent.output_type, DeferredToolRequests]
        try:
            return await stack.enter_async_context(self._agent.iter(prompt, output_type=may_pause, **options))
        except UserError:
            # An agent with output validators refuses another output type. Any other mistake is raised again here.
            return await stack.enter_async_context(self._agent.iter(prompt, **options))

    async def _with_system_prompt(self, earlier: list[ModelMessage]) -> list[ModelMessage]:
        """Pydantic AI adds it only to an empty history. Its `ReinjectSystemPrompt` would add work to every delta."""
        if not earlier:
            return []
        context = self._request.context
        parts = await self._agent.system_prompt_parts(
            deps=context, model=self._model, message_history=earlier, prompt=context.prompt
        )
        return [ModelRequest(parts), *earlier] if parts else earlier

    async def _read_response(self, stream: AsyncIterable[Any]) -> None:
        emit = self._emit
        async for event in stream:
            match event:
                case (
                    PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                    | messages.PartStartEvent(part=messages.TextPart(content=text))
                ) if text:
                    self._wrote_text = True
                    await emit(text)
                case messages.PartEndEvent(part=messages.NativeToolCallPart() as call):
                    await emit(call_started(call))
                case messages.PartStartEvent(part=messages.NativeToolReturnPart() as result):
                    # The result of a provider's own tool is provider metadata, so only its sources are shown.
                    await emit(
                        events.CallStarted(result.tool_call_id, result.tool_name, None),
                        events.CallEnded(result.tool_call_id, None, None if result.outcome == "success" else "error"),
                    )
                case messages.ModelResponseRejectedEvent():
                    await emit(events.TextEnded())
                case _:
                    await emit(events.StillWorking())

    async def _end_response(self, run: AgentRun[Any, Any], response: ModelResponse) -> None:
        usage = TokenUsage(input_tokens=response.usage.input_tokens, output_tokens=response.usage.output_tokens)
        await self._emit(events.TextEnded(), events.RequestEnded(usage), *sources.in_response(response))
        self._update_own(run, [])
        if response.tool_calls:
            await self._emit(state.dump(self._own))

    async def _read_results(self, run: AgentRun[Any, Any], tool_events: AsyncIterable[Any]) -> None:
        results, charged = [], copy(run.usage)
        async for event in tool_events:
            if isinstance(event, messages.FunctionToolCallEvent):
                self._calls[event.part.tool_call_id] = event.part
            elif isinstance(event, messages.FunctionToolResultEvent):
                results.append(event.part)
                new_state = state.dump(self._update_own(run, [ModelRequest(list(results))]))
                before, charged = charged, copy(run.usage)
                await self._emit(*self._call_events(event.part), new_state, *_delegated(before, charged))

    def _call_events(self, result: Any) -> list[events.Event]:
        call_id = result.tool_call_id
        if result.outcome == "denied" and self._request.decisions.get(call_id) is False:
            return []  # The denial was recorded when the user made it.
        call = self._calls.get(call_id)
        output = result.model_response_str() if result.files else result.content
        return [
            events.CallStarted(call_id, result.tool_name, call.args_as_dict() if call else None),
            events.CallEnded(call_id, output, self._tools.failure(result)),
            *self._tools.cited.pop(call_id, []),
        ]

    async def _conclude(self, output: Any, *, by_tool: bool) -> Outcome:
        if isinstance(output, DeferredToolRequests):
            if output.calls:
                raise NotImplementedError("A tool raised CallDeferred, and a chat has nothing to run it with.")
            return Paused([call_started(call) for call in output.approvals])
        if output is not None and (by_tool or not self._wrote_text):
            data = json.dumps(jsonable(output), indent=2, ensure_ascii=False)
            await self._emit(output if isinstance(output, str) else f"```json\n{data}\n```")
        return Done()

    def _update_own(self, run: AgentRun[Any, Any], pending: list[ModelMessage]) -> list[ModelMessage]:
        self._own = [*self._carried, *run.new_messages(), *pending]
        return self._own

    def _model_name(self) -> str:
        model = self._model or self._agent.model
        return str(getattr(model, "model_name", model))


def _delegated(before: RunUsage, now: RunUsage) -> list[TokenUsage]:
    """A tool that runs another agent with `usage=ctx.usage` adds that agent's tokens to this run's."""
    read, written = now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens
    return [TokenUsage(input_tokens=read, output_tokens=written)] if read or written else []
