"""Admits and counts the requests of LangChain's models in the tools of an agent that is not a graph."""

import asyncio
import threading
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from chat_scopes.backends import executors, metering, tool_guard
from chat_scopes.backends.base import Emit
from chat_scopes.backends.events import CallDue, Event, RequestDue, RequestEnded, RequestStarted
from chat_scopes.backends.langgraph.model_replies import ModelReply, usage_of
from chat_scopes.backends.tool_guard import ToolRun
from chat_scopes.values.shapes import Failure

# LangChain adds the handlers in these context variables to every run.
_HANDLERS = [ContextVar[Any](f"chat_scopes_tool_{name}", default=None) for name in ("meter", "gate")]
for _handler in _HANDLERS:
    register_configure_hook(_handler, inheritable=True)


@contextmanager
def metered(emit: Emit) -> Iterator[None]:
    """Report the requests that are made in this block, or in a task or thread that it starts."""
    meter, previous = _Meter(emit), [variable.get() for variable in _HANDLERS]
    _install([meter, _RequestGate(meter)])
    try:
        yield
    except asyncio.CancelledError:
        meter.stopped = True
        raise
    finally:
        _install(previous)


def _install(handlers: list[Any]) -> None:
    for variable, handler in zip(_HANDLERS, handlers, strict=True):
        variable.set(handler)


class _Meter(BaseCallbackHandler):
    """Follows every request, and holds back those of other threads until they are admitted."""

    run_inline = raise_error = True

    def __init__(self, emit: Emit) -> None:
        self.emit, self.loop, self._loop_thread = emit, asyncio.get_running_loop(), threading.current_thread()
        self.stopped = False
        self.last_report: Future[None] | None = None
        self._running: dict[UUID, ModelReply] = {}

    def admission(self, run_id: UUID, *, may_wait: bool) -> list[Event]:
        reply = self._running[run_id]
        reply.is_admitted = True
        return [RequestDue(may_wait, reply.inside), RequestStarted(reply.estimate, id=run_id)]

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        if self.stopped:  # Cancelling the turn does not reach a tool's thread.
            raise asyncio.CancelledError
        about = kwargs.get("metadata") or {}
        inside: tuple[Hashable, ...] = metering.begin_request(run_id)
        self._running[run_id] = ModelReply(
            model=about.get("ls_model_name") or "",
            provider=about.get("ls_provider") or "",
            sent=messages[0],
            inside=inside,
        )
        if not self._is_on_loop():
            self._report(*self.admission(run_id, may_wait=True))

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        tool_guard.check(ToolRun(serialized["name"], kwargs.get("inputs"), kwargs.get("tool_call_id")))
        if not self._is_on_loop():
            self._report(CallDue())

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if reply := self._running.get(run_id):
            counted = getattr(getattr(chunk, "message", None), "usage_metadata", None)
            reply.counts += [counted] if counted else []
            reply.received_bytes += len(str(token)) or 1

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        self._end(run_id, getattr(response.generations[0][0], "message", None), None)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._end(run_id, None, "error" if isinstance(error, Exception) else "interrupted")

    def _end(self, run_id: UUID, message: AIMessage | None, failure: Failure | None) -> None:
        if (reply := self._running.pop(run_id, None)) is None:
            return
        if message is not None:
            reply.finish(message)
        ended = RequestEnded(None if message is None else usage_of(message, reply), failure, id=run_id)
        # A plain `invoke` on the loop cannot be held back, so it is counted now.
        self._report(*([] if reply.is_admitted else [RequestStarted(reply.estimate, id=run_id)]), ended)

    def _is_on_loop(self) -> bool:
        return threading.current_thread() is self._loop_thread

    def _report(self, *events: Event) -> None:
        if executors.tools_share_the_stores_thread.get():
            events = tuple(event for event in events if not isinstance(event, RequestDue | CallDue))
        report = asyncio.run_coroutine_threadsafe(self.emit(*events), self.loop)
        if self._is_on_loop():
            self.last_report = report
        else:
            report.result()


class _RequestGate(BaseCallbackHandler):
    """Holds back the requests and tools that run on the turn's loop. It runs after `_Meter`."""

    raise_error = ignore_chain = ignore_custom_event = ignore_llm = ignore_retriever = ignore_retry = True

    def __init__(self, meter: _Meter) -> None:
        self._meter = meter

    async def on_chat_model_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        meter = self._meter
        if asyncio.get_running_loop() is meter.loop:  # For a sync call, LangChain runs this on a loop of its own.
            if meter.last_report:
                await asyncio.shield(asyncio.wrap_future(meter.last_report))
            await meter.emit(*meter.admission(run_id, may_wait=True))

    async def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        if asyncio.get_running_loop() is self._meter.loop:
            await self._meter.emit(CallDue())
