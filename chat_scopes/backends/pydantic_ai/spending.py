"""Admits and counts each model request of a turn: those of its agent, and of every agent that runs inside it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, wraps
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestContext, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from chat_scopes.backends import executors, metering, tool_guard
from chat_scopes.backends.base import Emit
from chat_scopes.backends.events import CallDue, Event, RequestDue, RequestEnded, RequestStarted
from chat_scopes.backends.pydantic_ai import faults, library_internals, sizes
from chat_scopes.backends.pydantic_ai.model_facts import name_of, provider_of
from chat_scopes.backends.pydantic_ai.tools import RecordTools
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure

_meter: ContextVar["Meter | None"] = ContextVar("chat_scopes_meter", default=None)


def usage_of(response: ModelResponse, model: str) -> TokenUsage:
    """Pydantic AI's cost is kept: it knows the endpoint, the service tier, hosted searches and a gateway's own bill."""
    used = TokenUsage(
        model=model,
        provider=response.pricing_provider or response.provider_name or "",
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cache_read_tokens=response.usage.cache_read_tokens,
        cache_write_tokens=response.usage.cache_write_tokens,
        cost=response.usage.cost,
    )
    if used.cost is None:  # It is filled in only later for a stream, and never outside an agent.
        with suppress(LookupError, ValueError):
            return replace(used, cost=response.cost().total_price)
    return used


@contextmanager
def metered(emit: Emit) -> Iterator[None]:
    """Report the requests of every agent that runs in this block, or in a task or thread that it starts."""
    _give_runs_the_meter()
    with Meter(emit, asyncio.get_running_loop()).current() as meter:
        try:
            yield
        except asyncio.CancelledError:
            meter.stopped = True
            raise


@cache
def _give_runs_the_meter() -> None:
    """Pydantic AI passes no capability on to a run that a tool starts. So wrap the method that starts every run.

    Requests without an agent get the meter too. Outside a turn, nothing changes.
    """
    start_run: Callable[..., Any] = Agent.iter

    @asynccontextmanager
    async def start_metered_run(outer: Meter, *args: Any, capabilities: Any = None, **options: Any) -> Any:
        records_tools = any(isinstance(each, RecordTools) for each in capabilities or ())
        meter = Meter(outer.emit, outer.loop, outer, checks_tools=not records_tools)
        with meter.current():
            async with start_run(*args, capabilities=[*(capabilities or ()), meter], **options) as run:
                yield run

    @wraps(start_run)
    def iter(*args: Any, **options: Any) -> Any:
        outer = _meter.get()
        return start_metered_run(outer, *args, **options) if outer else start_run(*args, **options)

    Agent.iter = iter  # type: ignore[method-assign]
    library_internals.wrap_direct_models(_with_meter)


def _with_meter(model: Model) -> Model:
    meter = _meter.get()
    return Meter(meter.emit, meter.loop, meter).get_wrapper_model(model) if meter else model


@dataclass(eq=False)
class _Request:
    model: Model
    sent: ModelRequestContext
    stream: StreamedResponse | None = None
    whole: ModelResponse | None = None

    @property
    def response(self) -> ModelResponse | None:
        return self.stream.get() if self.stream else self.whole

    def spent(self) -> TokenUsage:
        """For a request that is not finished: the provider's count so far, or else an estimate of all that was sent."""
        if (response := self.response) is None:
            asked = TokenUsage(model=name_of(self.model), provider=provider_of(self.model))
            return replace(asked, input_tokens=sizes.of_request(self.sent))
        return replace(
            usage_of(response, name_of(self.model, response.model_name)),
            input_tokens=response.usage.input_tokens or sizes.of_request(self.sent),
            output_tokens=max(response.usage.output_tokens, sizes.of_messages([response])),
            cost=None,
        )

    def ended(self) -> RequestEnded:
        response = self.response
        if response is None or faults.cut_short(response, self.model) == "dropped":
            return RequestEnded(failure="error", id=self)
        return RequestEnded(usage_of(response, name_of(self.model, response.model_name)), id=self)


@dataclass(eq=False)
class Meter(AbstractCapability[Any]):
    """Serves one run of one agent."""

    emit: Emit
    loop: asyncio.AbstractEventLoop  # The turn's.
    outer: "Meter | None" = None  # The meter of the run that started this one.
    checks_tools: bool = False  # The turn's own agent has its calls checked as they are recorded.
    stopped: bool = False
    _open: set[_Request] = field(default_factory=set)

    def get_wrapper_model(self, model: Model) -> Model:
        return _MeteredModel(model, self)

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        name, arguments = call.tool_name, call.args_as_dict()
        if self.checks_tools:
            tool_guard.check(tool_guard.ToolRun(name, arguments, call.tool_call_id))
            await self._report(CallDue())
        with tool_guard.permitting([tool_guard.for_wrapped_tool(name, arguments, args)]):
            return await handler(args)

    @contextmanager
    def current(self) -> Iterator["Meter"]:
        previous = _meter.get()
        _meter.set(self)
        try:
            yield self
        finally:
            _meter.set(previous)  # A run may end in another context than it began in, where `reset` raises.

    @asynccontextmanager
    async def counting(self, request: _Request) -> AsyncIterator[None]:
        meters = list(self._with_outer())
        if meters[-1].stopped:  # Cancelling the turn does not reach an agent that a tool's thread runs.
            raise asyncio.CancelledError
        # A run that was started while another's stream is being read must not wait for that stream to end.
        inside = (*metering.begin_request(request), *(each for meter in meters for each in meter._open))
        await self._report(RequestDue(may_wait=True, inside=inside), RequestStarted(request.spent, id=request))
        self._open.add(request)
        try:
            yield
        except BaseException as error:
            failure: Failure = "error" if isinstance(error, Exception) else "interrupted"
            await self._report(RequestEnded(failure=failure, id=request))
            raise
        else:
            await self._report(request.ended())
        finally:
            self._open.remove(request)

    def _with_outer(self) -> Iterator["Meter"]:
        yield self
        if self.outer:
            yield from self.outer._with_outer()

    async def _report(self, *events: Event) -> None:
        if asyncio.get_running_loop() is self.loop:
            await self.emit(*events)
            return
        # A plain tool is running the agent on a loop of its own.
        if executors.tools_share_the_stores_thread.get():
            events = tuple(event for event in events if not isinstance(event, RequestDue | CallDue))
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.emit(*events), self.loop))


class _MeteredModel(WrapperModel):
    def __init__(self, wrapped: Model, meter: Meter) -> None:
        super().__init__(wrapped)
        self._meter = meter

    async def request(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: Any
    ) -> ModelResponse:
        if isinstance(self.wrapped, FallbackModel):
            return await self._each_metered(self.wrapped).request(messages, model_settings, model_request_parameters)
        request = self._describe(messages, model_request_parameters)
        async with self._meter.counting(request):
            request.whole = await super().request(messages, model_settings, model_request_parameters)
        return request.whole

    @asynccontextmanager
    async def request_stream(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: Any, run_context: Any = None
    ) -> AsyncIterator[StreamedResponse]:
        asked = messages, model_settings, model_request_parameters
        if not isinstance(self.wrapped, FallbackModel):
            request = self._describe(messages, model_request_parameters)
            async with self._meter.counting(request), super().request_stream(*asked, run_context) as stream:
                library_internals.recognise_running_totals(stream)
                request.stream = stream
                yield stream
        # `FallbackModel` does not judge a streamed response, so ask for a whole one.
        elif library_internals.judges_responses(self.wrapped):
            response = await self.request(*asked)
            yield CompletedStreamedResponse(
                response, model_request_parameters=model_request_parameters, replay_events=True
            )
        else:
            async with self._each_metered(self.wrapped).request_stream(*asked, run_context) as stream:
                yield stream

    def _each_metered(self, fallback: FallbackModel) -> FallbackModel:
        """Each model that is tried makes a request of its own."""
        chain = copy(fallback)
        chain.models = [_MeteredModel(model, self._meter) for model in fallback.models]
        return chain

    def _describe(self, messages: list[ModelMessage], parameters: Any) -> _Request:
        sent = ModelRequestContext(
            model=self.wrapped, messages=messages, model_settings=None, model_request_parameters=parameters
        )
        return _Request(self.wrapped, sent)
