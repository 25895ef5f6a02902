"""Runs a Pydantic AI agent."""

import asyncio
import json
from collections.abc import AsyncIterable, Awaitable, Callable
from copy import copy
from typing import Any

from pydantic_ai import Agent, AgentRun, DeferredToolRequests, DeferredToolResults, ToolDenied, UsageLimits, messages
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, PartDeltaEvent, TextPartDelta
from pydantic_ai.usage import RunUsage

from chat_scopes.backends.pydantic_ai import messages as history
from chat_scopes.backends.pydantic_ai import sources as web
from chat_scopes.backends.pydantic_ai.tools import DjangoExecutor, RecordTools
from chat_scopes.conf import conf
from chat_scopes.models import Job
from chat_scopes.runtime.recorder import Recorder
from chat_scopes.store.history import Memory
from chat_scopes.values.context import Source, TokenUsage
from chat_scopes.values.text import jsonable


class PydanticRun:
    def __init__(self, agent: Agent[Any, Any], model: Any, recorder: Recorder) -> None:
        self._agent, self._model, self._recorder = agent, model, recorder
        self._tools = RecordTools(recorder)
        self._calls: dict[str, messages.ToolCallPart] = {}
        # This turn's messages: those of an attempt that overflowed, and all of them as of the last step.
        self._carried: list[ModelMessage] = []
        self._own: list[ModelMessage] = []

    async def run(self, memory: Memory, decided: list[Job], compact: Callable[[], Awaitable[Memory]]) -> None:
        verdicts: dict[str, Any] = {job.call_id: job.approved or ToolDenied(history.DECLINED) for job in decided}
        for job in decided:
            if job.approved:
                self._recorder.adopt(job)
        earlier = (
            await asyncio.to_thread(history.build, memory, resuming=bool(decided))
            if memory.exchanges or memory.summary
            else []
        )
        with Agent.using_thread_executor(DjangoExecutor()):
            try:
                results = DeferredToolResults(approvals=verdicts) if decided else None
                await self._attempt(self._recorder.context.prompt or None, earlier, results)
            except ModelContextWindowExceededError:
                self._recorder.end_request(None, "error")
                # The second attempt resumes at the refused request, so no tool runs again.
                self._carried = history.with_short_results(
                    self._own, min(history.size(self._own), conf().CONTEXT_TOKENS) // 8
                )
                earlier = history.build(await compact(), resuming=bool(decided))
                await self._attempt(None, [*earlier, *history.pruned(self._carried)], None)

    async def _attempt(self, prompt: str | None, earlier: list[ModelMessage], results: Any) -> None:
        # Pydantic AI refuses another output type for an agent with output validators.
        validated = getattr(self._agent, "_output_validators", None)
        known = history.size(earlier)
        async with self._agent.iter(
            prompt,
            message_history=await self._with_system_prompt(earlier),
            deferred_tool_results=results,
            deps=self._recorder.context,
            model=self._model,
            output_type=None if validated else [self._agent.output_type, DeferredToolRequests],
            capabilities=[self._tools],
            usage_limits=UsageLimits(request_limit=None),
            conversation_id=str(self._recorder.context.conversation_id),
            infer_name=False,
        ) as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    resumed = node.is_resuming_without_prompt
                    self._remember(run, [] if resumed else [node.request], save=False)
                    self._recorder.begin_request(self._model_name(), known + history.size(self._own))
                    async with node.stream(run.ctx) as stream:
                        await self._read_response(stream)
                        response = stream.response
                    self._end_response(run, response)
                elif Agent.is_call_tools_node(node):
                    async with node.stream(run.ctx) as events:
                        await self._read_results(run, events)
            self._remember(run, [])
            assert run.result
            await self._conclude(run.result.output, by_tool=bool(run.result.response.tool_calls))

    async def _with_system_prompt(self, earlier: list[ModelMessage]) -> list[ModelMessage]:
        """Pydantic AI adds it to an empty history only. Its capability for this would cost something at each delta."""
        if not earlier:
            return []
        context = self._recorder.context
        parts = await self._agent.system_prompt_parts(
            deps=context, model=self._model, message_history=earlier, prompt=context.prompt
        )
        return [ModelRequest(parts), *earlier] if parts else earlier

    async def _read_response(self, stream: AsyncIterable[Any]) -> None:
        recorder, write = self._recorder, self._recorder.draft.write
        async for event in stream:
            if type(event) is PartDeltaEvent and type(event.delta) is TextPartDelta:
                write(event.delta.content_delta)
                continue
            recorder.hear()
            match event:
                case messages.PartStartEvent(part=messages.TextPart(content=text)):
                    write(text)
                case messages.PartEndEvent(part=messages.NativeToolCallPart() as call):
                    await recorder.call(call.tool_call_id, call.tool_name, call.args_as_dict())
                case messages.PartStartEvent(part=messages.NativeToolReturnPart() as result):
                    # A provider's own tool returns provider metadata, so only its sources are shown.
                    await recorder.call(result.tool_call_id, result.tool_name, None)
                    await recorder.result(result.tool_call_id, None, None if result.outcome == "success" else "error")
                case messages.ModelResponseRejectedEvent():
                    recorder.draft.end_text()

    def _end_response(self, run: AgentRun[Any, Any], response: ModelResponse) -> None:
        self._recorder.draft.end_text()
        usage = TokenUsage(input_tokens=response.usage.input_tokens, output_tokens=response.usage.output_tokens)
        self._recorder.end_request(usage)
        for part in response.parts:
            if isinstance(part, messages.NativeToolReturnPart):
                self._cite(web.sources_in(part.tool_name, part.content))
            elif isinstance(part, messages.TextPart):
                cited = [source for citation in part.citations or [] for source in citation.sources]
                pages = [source for source in cited if isinstance(source, messages.WebCitationSource)]
                self._cite([Source(url=page.url, title=page.title or "", provenance="search") for page in pages])
        self._remember(run, [], save=bool(response.tool_calls))

    async def _read_results(self, run: AgentRun[Any, Any], events: AsyncIterable[Any]) -> None:
        recorder, results, charged = self._recorder, [], copy(run.usage)
        async for event in events:
            if isinstance(event, messages.FunctionToolCallEvent):
                self._calls[event.part.tool_call_id] = event.part
            elif isinstance(event, messages.FunctionToolResultEvent):
                result, call_id = event.part, event.part.tool_call_id
                results.append(result)
                # A denied call's part says so already.
                if recorder.is_open(call_id) or result.outcome != "denied":
                    call = self._calls.get(call_id)
                    await recorder.call(call_id, result.tool_name, call.args_as_dict() if call else None)
                    output = result.model_response_str() if result.files else result.content
                    await recorder.result(call_id, output, self._tools.failure(result))
                    self._cite(self._tools.sources.pop(call_id, []))
                self._remember(run, [ModelRequest(list(results))])
                charged = self._charge_delegates(charged, copy(run.usage))
                await recorder.save()

    def _charge_delegates(self, before: RunUsage, now: RunUsage) -> RunUsage:
        """A tool that runs another agent with `usage=ctx.usage` adds that agent's tokens to this run's."""
        read, written = now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens
        if read or written:
            self._recorder.report(TokenUsage(input_tokens=read, output_tokens=written))
        return now

    async def _conclude(self, output: Any, *, by_tool: bool) -> None:
        if isinstance(output, DeferredToolRequests):
            if output.calls:
                raise NotImplementedError("A tool raised CallDeferred, and a chat has nothing to run it with.")
            for call in output.approvals:
                await self._recorder.await_approval(call.tool_call_id, call.tool_name, call.args_as_dict())
        elif output is not None and (by_tool or not any(part["type"] == "text" for part in self._recorder.draft.parts)):
            data = json.dumps(jsonable(output), indent=2, ensure_ascii=False)
            self._recorder.draft.write(output if isinstance(output, str) else f"```json\n{data}\n```")

    def _remember(self, run: AgentRun[Any, Any], pending: list[ModelMessage], *, save: bool = True) -> None:
        self._own = [*self._carried, *run.new_messages(), *pending]
        if save:
            self._recorder.history = history.dump(self._own, len(self._recorder.draft.parts))

    def _cite(self, sources: list[Source]) -> None:
        for source in sources:
            self._recorder.cite(source)

    def _model_name(self) -> str:
        model = self._model or self._agent.model
        return str(getattr(model, "model_name", model))
