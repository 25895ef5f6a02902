"""One run of a Pydantic AI agent. The model is called in `Attempt._request`."""

import json
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from datetime import datetime
from typing import Any

from pydantic_ai import Agent, AgentRun, AgentRunResult, DeferredToolRequests, DeferredToolResults, UsageLimits
from pydantic_ai.exceptions import OutputRetriesExceeded, UserError
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponseRejectedEvent,
    ToolCallPart,
)

from chat_scopes.backends import events
from chat_scopes.backends.base import Done, Emit, Failed, Outcome, Request
from chat_scopes.backends.inline_reasoning import without_reasoning
from chat_scopes.backends.pydantic_ai import faults, output_checks, sizes, spending, state
from chat_scopes.backends.pydantic_ai.attachments import Prompt, TurnFiles
from chat_scopes.backends.pydantic_ai.faults import Fault
from chat_scopes.backends.pydantic_ai.given_toolset import as_toolset
from chat_scopes.backends.pydantic_ai.model_facts import is_foreign
from chat_scopes.backends.pydantic_ai.requests import TidyRequests
from chat_scopes.backends.pydantic_ai.responses import ResponseReader
from chat_scopes.backends.pydantic_ai.tools import RecordTools, call_started, paused
from chat_scopes.values.context import CutShort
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
        self._tools, self._tidy = RecordTools(emit, request.approvers), TidyRequests()
        self._tidy.is_foreign = bool(request.context.model) and is_foreign(model, agent)
        self._fault: Fault | None = None
        self._checks_output = not output_checks.takes_any_text(agent.output_type)
        self._unchecked: ModelResponse | None = None  # The latest response, until it has passed or been rejected.
        self._text_passed = False
        self._rejected: set[datetime] = set()  # Responses, by their timestamps.
        self._cut: CutShort | None = None

    @property
    def sent(self) -> int:
        """An estimate of the latest request's tokens."""
        return sizes.of_request(self._tidy.latest) if self._tidy.latest else 0

    async def run(
        self, prompt: Prompt | None, earlier: list[ModelMessage], results: DeferredToolResults | None
    ) -> Outcome:
        try:
            async with AsyncExitStack() as stack:
                stack.enter_context(spending.metered(self._emit))
                run = await self._start(stack, prompt, [*earlier, *state.pruned(self._carried)], results)
                if outcome := await self._steps(run, sizes.of_messages(earlier) + self._files.tokens):
                    return outcome
            assert run.result  # The result is final only here, after every hook has run.
            return await self._conclude(run, run.result)
        except OutputRetriesExceeded as error:
            last = self._reader.response
            if last and (last.tool_calls or without_reasoning(last.text or "", self._tidy.opened(last)).strip()):
                error.add_note("The check's own message is not kept, since it may quote the rejected text.")
                raise error from None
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
            "toolsets": [await as_toolset(tools, context) for tools in self._input.tools] or None,
            "usage_limits": UsageLimits(request_limit=None),
            "conversation_id": str(context.conversation_id),
            "infer_name": False,
        }
        may_pause = [self._agent.output_type, DeferredToolRequests]
        try:
            return await stack.enter_async_context(self._agent.iter(prompt, output_type=may_pause, **options))
        except UserError:
            # An agent with output validators refuses another output type. Any other mistake is raised again here.
            self._checks_output = True
            return await stack.enter_async_context(self._agent.iter(prompt, **options))

    async def _steps(self, run: AgentRun[Any, Any], earlier_tokens: int) -> Outcome | None:
        """Returns an outcome if the turn ends before the run does."""
        async for node in run:
            if Agent.is_model_request_node(node):
                if outcome := await self._request(run, node):
                    return outcome
            elif Agent.is_call_tools_node(node):
                if self._calls_a_tool(node.model_response):  # Output checks do not see the text beside a call.
                    await self._accept(node.model_response)
                    await self._emit(state.dump(self._update(run)))
                self._tools.context_used = earlier_tokens + sizes.of_messages(self.messages)
                async with node.stream(run.ctx) as tool_events:
                    await self._read_results(run, tool_events)
                self._text_passed = not node.model_response.tool_calls
        return None

    async def _request(self, run: AgentRun[Any, Any], node: Any) -> Outcome | None:
        """Make one model request. Returns an outcome if its response ends the turn early.

        A response that is not whole stays out of the state, so none of its calls runs. Its text is in the transcript.
        """
        # The previous text was usually rejected by a check. But the run also goes on if it passed and a message was
        # queued.
        if self._unchecked:
            await (self._accept(self._unchecked) if self._text_passed else self._reject())
        self._update(run, *([] if node.is_resuming_without_prompt else [node.request]))
        if len(self.messages) > 1 and not self._reader.is_continuing:
            await self._emit(state.dump(self.messages))
        self._reader.begin(self._tidy.opened, hold=self._checks_output or self._tidy.has_check)
        self._tidy.latest, self._cut, self._text_passed = None, None, False
        try:
            async with node.stream(run.ctx) as stream:
                await self._reader.read(stream)
        except Exception as error:
            self._fault = faults.of_error(error)
            raise
        response = stream.response
        cut = faults.cut_short(response, self._tidy.latest and self._tidy.latest.model)
        if cut == "dropped":
            raise RequestFailed(faults.DROPPED, "The stream ended with no finish reason.")
        await self._reader.end(response, whole=not cut)
        if cut == "filtered" and not self._reader.turn_has_text:
            return Failed("refused", Exception(f"The provider refused: {response.provider_details}"))
        await self._files.accepted()
        last = run.all_messages()[-1]  # Hooks may have changed or replaced what was streamed.
        self._unchecked = last if isinstance(last, ModelResponse) else response
        self._cut = CutShort(reason=cut) if cut else None
        # Text that the token limit has cut is still an answer, if the checks pass it.
        to_check = self._reader.holding and cut == "length" and self._unchecked.text and not response.tool_calls
        return None if to_check else self._cut

    def _calls_a_tool(self, response: ModelResponse) -> bool:
        """A call that only delivers structured output does not count."""
        output_tools = self._tidy.latest.model_request_parameters.output_tools if self._tidy.latest else []
        return bool({call.tool_name for call in response.tool_calls} - {tool.name for tool in output_tools})

    async def _accept(self, response: ModelResponse) -> None:
        self._unchecked = None
        if self._reader.holding:
            await self._reader.release(response)

    async def _reject(self) -> None:
        if self._unchecked:
            self._rejected.add(self._unchecked.timestamp)
        self._unchecked = None
        await self._reader.take_back()

    async def _read_results(self, run: AgentRun[Any, Any], tool_events: AsyncIterable[Any]) -> None:
        calls: dict[str, ToolCallPart] = {}
        results = []
        async for event in tool_events:
            if isinstance(event, ModelResponseRejectedEvent):
                await self._reject()
            elif isinstance(event, FunctionToolCallEvent):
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

    async def _conclude(self, run: AgentRun[Any, Any], result: AgentRunResult[Any]) -> Outcome:
        output, response, messages = result.output, result.response, self._update(run)
        from_text = bool(response.text) and not response.tool_calls
        if from_text and isinstance(output, str) and output_checks.was_rewritten(response, output):
            rewritten = output_checks.with_text(response, output)
            messages = [rewritten if message is response else message for message in messages]
            await self._reader.take_back()
            await self._reader.release(rewritten)
        elif not from_text or isinstance(output, str | None):
            await self._accept(response)
        if not self._cut:
            await self._emit(state.dump(messages))
        if isinstance(output, DeferredToolRequests):
            return paused(output)
        is_shown = self._reader.turn_has_text and not response.tool_calls and not self._reader.holding
        if isinstance(output, str) and not output.strip() and not self._reader.turn_has_text:
            return Failed("empty", Exception("The reply was blank."))
        if output is not None and not is_shown:
            data = json.dumps(jsonable(output), indent=2, ensure_ascii=False)
            await self._emit(output if isinstance(output, str) else f"```json\n{data}\n```")
        return self._cut or Done()

    def _update(self, run: AgentRun[Any, Any], *pending: ModelMessage) -> list[ModelMessage]:
        new = output_checks.without_rejected([*run.new_messages(), *pending], self._rejected)
        self.messages = [*self._carried, *new]
        return self.messages
