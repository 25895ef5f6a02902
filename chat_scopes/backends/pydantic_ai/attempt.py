"""One run of a Pydantic AI agent. The model is called in `Attempt._request`."""

import json
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from pydantic_ai import Agent, AgentRun, DeferredToolRequests, DeferredToolResults, UsageLimits
from pydantic_ai.exceptions import OutputRetriesExceeded, UserError
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
)

from chat_scopes.backends import events
from chat_scopes.backends.base import Done, Emit, Failed, Outcome, Request
from chat_scopes.backends.pydantic_ai import faults, sizes, state
from chat_scopes.backends.pydantic_ai.attachments import Prompt, TurnFiles
from chat_scopes.backends.pydantic_ai.faults import Fault
from chat_scopes.backends.pydantic_ai.models import name_of, provider_of
from chat_scopes.backends.pydantic_ai.requests import TidyRequests
from chat_scopes.backends.pydantic_ai.responses import ResponseReader
from chat_scopes.backends.pydantic_ai.spending import SubAgents, usage_of
from chat_scopes.backends.pydantic_ai.tools import RecordTools, call_started, paused
from chat_scopes.values.context import CutShort, TokenUsage
from chat_scopes.values.text import jsonable


class RequestFailed(Exception):
    """A model request failed through its provider. The cause is the provider's own error, if there is one."""

    def __init__(self, fault: Fault, description: str = "") -> None:
        super().__init__(description or fault.reason)
        self.fault = fault


class Attempt:
    def __init__(
        self,
        agent: Agent[Any, Any],
        model: Any,
        request: Request,
        emit: Emit,
        reader: ResponseReader,
        carried: list[ModelMessage],
        files: TurnFiles,
    ) -> None:
        """`carried` is what earlier attempts of this turn have done. This one resumes where they failed."""
        self.messages = carried  # The turn's messages, up to the request that is under way.
        self._agent, self._model, self._input, self._emit, self._reader = agent, model, request, emit, reader
        self._carried, self._files = carried, files
        self._tools, self._tidy = RecordTools(emit), TidyRequests()
        self._fault: Fault | None = None

    @property
    def sent(self) -> int:
        """An estimate of the latest request's tokens."""
        return sizes.of_request(self._tidy.latest) if self._tidy.latest else 0

    async def run(
        self, prompt: Prompt | None, earlier: list[ModelMessage], results: DeferredToolResults | None
    ) -> Outcome:
        try:
            async with AsyncExitStack() as stack:
                run = await self._start(stack, prompt, [*earlier, *state.pruned(self._carried)], results)
                return await self._steps(run, sizes.of_messages(earlier) + self._files.tokens)
        except OutputRetriesExceeded as error:
            if self._reader.text().strip() or (self._reader.response and self._reader.response.tool_calls):
                raise
            return Failed("empty", error)
        except Exception as error:
            # The provider's error has passed through the agent, whose hooks and traces expect to see it.
            if self._fault:
                raise RequestFailed(self._fault) from error
            raise

    async def _start(
        self, stack: AsyncExitStack, prompt: Prompt | None, history: list[ModelMessage], results: Any
    ) -> AgentRun[Any, Any]:
        context = self._input.context
        # Pydantic AI adds the system prompt only to an empty history. `ReinjectSystemPrompt` would slow every delta.
        if history:
            system = await self._agent.system_prompt_parts(
                deps=context, model=self._model, message_history=history, prompt=context.prompt
            )
            history = [ModelRequest(system), *history] if system else history
        options: dict[str, Any] = {
            "message_history": history,
            "deferred_tool_results": results,
            "deps": context,
            "model": self._model,
            "capabilities": [self._tools, *self._files.capabilities(), self._tidy],
            "usage_limits": UsageLimits(request_limit=None),
            "conversation_id": str(context.conversation_id),
            "infer_name": False,
        }
        may_pause = [self._agent.output_type, DeferredToolRequests]
        try:
            return await stack.enter_async_context(self._agent.iter(prompt, output_type=may_pause, **options))
        except UserError:
            # An agent with output validators refuses another output type. Any other mistake is raised again here.
            return await stack.enter_async_context(self._agent.iter(prompt, **options))

    async def _steps(self, run: AgentRun[Any, Any], earlier_tokens: int) -> Outcome:
        async for node in run:
            if Agent.is_model_request_node(node):
                if outcome := await self._request(run, node):
                    return outcome
            elif Agent.is_call_tools_node(node):
                self._tools.context_used = earlier_tokens + sizes.of_messages(self.messages)
                sub_agents = self._tools.sub_agents = SubAgents(run.usage)
                await self._emit(events.ToolsStarted(sub_agents.unreported))
                async with node.stream(run.ctx) as tool_events:
                    await self._read_results(run, tool_events)
                await self._emit(*sub_agents.unreported())
        await self._emit(state.dump(self._update(run)))
        assert run.result
        return await self._conclude(run.result.output, by_tool=bool(run.result.response.tool_calls))

    async def _request(self, run: AgentRun[Any, Any], node: Any) -> Outcome | None:
        """Make one model request. Returns an outcome if its response ends the turn early.

        A response that is not whole stays out of the state, so none of its calls runs. Its text is in the transcript.
        """
        self._update(run, *([] if node.is_resuming_without_prompt else [node.request]))
        if len(self.messages) > 1 and not self._reader.is_continuing:
            await self._emit(state.dump(self.messages))
        self._reader.begin()
        self._tidy.latest = None
        await self._emit(events.RequestDue(), events.RequestStarted(self._spent))
        try:
            async with node.stream(run.ctx) as stream:
                await self._reader.read(stream, self._rejected)
        except Exception as error:
            self._fault = faults.of_error(error)
            raise
        response = stream.response
        cut = faults.cut_short(response, self._tidy.latest and self._tidy.latest.model)
        if cut == "dropped":
            raise RequestFailed(faults.DROPPED, "The stream ended with no finish reason.")
        await self._reader.end(response, whole=not cut)
        await self._emit(events.RequestEnded(usage_of(response, self._spent_model())))
        if cut == "filtered" and not self._reader.turn_has_text:
            return Failed("refused", Exception(f"The provider refused: {response.provider_details}"))
        await self._files.accepted()
        if cut:
            return CutShort(reason=cut)
        self._update(run)
        if response.tool_calls:
            await self._emit(state.dump(self.messages))
        return None

    async def _rejected(self, response: ModelResponse) -> None:
        """A capability, such as a fallback, has turned a whole response down and asks again within this request."""
        usage = usage_of(response, name_of(self._model or self._agent.model, response.model_name))
        await self._emit(events.RequestEnded(usage), events.RequestStarted(self._spent))

    def _spent(self) -> TokenUsage:
        """For a request that is not finished: the provider's count so far, or else an estimate of all that was sent."""
        response, request = self._reader.response, self._tidy.latest
        sent = response.usage.input_tokens if response else 0
        written = max(response.usage.output_tokens, sizes.of_messages([response])) if response else 0
        estimate = sizes.of_request(request) if request and not sent else 0
        model = self._spent_model()
        asked = TokenUsage(model=model, provider=provider_of(request.model) if request else "")
        so_far = usage_of(response, model) if response else asked
        return replace(so_far, input_tokens=sent or estimate, output_tokens=written, cost=None)

    def _spent_model(self) -> str:
        response, request = self._reader.response, self._tidy.latest
        return name_of(
            request.model if request else self._model or self._agent.model, response.model_name if response else None
        )

    async def _read_results(self, run: AgentRun[Any, Any], tool_events: AsyncIterable[Any]) -> None:
        calls: dict[str, ToolCallPart] = {}
        results = []
        async for event in tool_events:
            if isinstance(event, FunctionToolCallEvent):
                calls[event.part.tool_call_id] = event.part
            elif isinstance(event, FunctionToolResultEvent):
                results.append(event.part)
                new_state = state.dump(self._update(run, ModelRequest(list(results))))
                ended = self._call_events(calls.get(event.part.tool_call_id), event.part)
                await self._emit(*ended, new_state)

    def _call_events(self, call: ToolCallPart | None, result: Any) -> list[events.Event]:
        if result.outcome == "denied" and result.tool_call_id in self._input.decisions:
            return []  # The denial was recorded when the user made it.
        # A call that never reached its tool, as with bad arguments, has not been started yet.
        started = call_started(call) if call else events.CallStarted(result.tool_call_id, result.tool_name, None)
        return [started, *self._tools.ended(result)]

    async def _conclude(self, output: Any, *, by_tool: bool) -> Outcome:
        if isinstance(output, DeferredToolRequests):
            return paused(output)
        if output is None or (self._reader.turn_has_text and not by_tool):
            return Done()
        if isinstance(output, str) and not output.strip():
            return Done() if self._reader.turn_has_text else Failed("empty", Exception("The reply was blank."))
        data = json.dumps(jsonable(output), indent=2, ensure_ascii=False)
        await self._emit(output if isinstance(output, str) else f"```json\n{data}\n```")
        return Done()

    def _update(self, run: AgentRun[Any, Any], *pending: ModelMessage) -> list[ModelMessage]:
        self.messages = [*self._carried, *run.new_messages(), *pending]
        return self.messages
