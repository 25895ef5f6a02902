"""Carries what happens in a graph, on any thread, to its reader: in order, and one thing at a time."""

import asyncio
import logging
import re
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import ValidationError
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import ensure_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.constants import TAG_NOSTREAM

from chat_scopes.backends import executors, metering, tool_guard
from chat_scopes.backends.events import CallStarted
from chat_scopes.backends.langgraph.answer import Passage
from chat_scopes.backends.langgraph.model_replies import ModelReply
from chat_scopes.backends.langgraph.reader import GraphReader
from chat_scopes.backends.langgraph.tool_nodes import refusal
from chat_scopes.backends.tool_guard import NotApproved, ToolRun

logger = logging.getLogger("chat_scopes")

T = TypeVar("T")

# What LangChain makes of a `File` in a tool's result, before any callback can see it.
_FILE_AS_TEXT = re.compile(r"""\bFile\(name=(?:'[^\n]{0,300}?'|"[^\n]{0,300}?"), media_type=(?:None|'[\w.+/-]+')\)""")
FILE_NOT_GIVEN = "Error: the tool made a file but could not give it to the user, who has no download."


class TurnIsOver(BaseException):
    """Unwinds a thread of the graph whose turn is over. It is no `Exception`, which LangGraph would handle or retry."""


# LangChain adds the handlers in these context variables to every run, even one with its own callbacks.
_HANDLERS = [
    ContextVar[Any](f"chat_scopes_{name}", default=None) for name in ("guard", "reporter", "gate", "model_gate")
]
for _handler in _HANDLERS:
    register_configure_hook(_handler, inheritable=True)


class Relay:
    def __init__(self, reader: GraphReader) -> None:
        self.reader = reader
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._queue: asyncio.Queue[Callable[[], Awaitable[None]] | None] = asyncio.Queue()
        self._ended: Future[None] = Future()
        self._held: set[asyncio.Task[None]] = set()

    async def read_until_done(self, run_graph: Coroutine[Any, Any, T]) -> T:
        """If the reader raises, as at a limit, or the turn is stopped, the graph is cancelled.

        So the graph never sees that error, and none of its retries or fallbacks can swallow it.
        """
        context = copy_context()
        for variable, handler in zip(_HANDLERS, [_Guard, _Reporter, _Gate, _ModelGate], strict=True):
            context.run(variable.set, handler(self))
        graph = asyncio.create_task(run_graph, name="chat-scopes graph", context=context)
        graph.add_done_callback(lambda _: self._queue.put_nowait(None))
        try:
            async with executors.apart_from_tools():
                while read := await self._queue.get():
                    await read()
            return graph.result()
        finally:
            self._ended.set_result(None)
            tasks = [graph, *self._held]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def post(self, read: Callable[..., Awaitable[None]], *args: Any) -> None:
        if threading.current_thread() is self._loop_thread:
            self._queue.put_nowait(partial(read, *args))
        elif self._ended.done():
            raise TurnIsOver
        else:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, partial(read, *args))

    async def catch_up(self, request_id: UUID | None = None) -> None:
        """Wait until all that was posted has been recorded, and then until this model request is admitted."""
        if asyncio.get_running_loop() is not self._loop:  # For a sync call, LangChain runs this on a loop of its own.
            return
        if self._ended.done():
            raise asyncio.CancelledError
        held = asyncio.create_task(self._hold(request_id), name="chat-scopes gate")
        self._held.add(held)
        held.add_done_callback(self._held.discard)
        await held

    def catch_up_on_thread(self, request_id: UUID | None = None) -> None:
        """The same for a plain function, which runs on a thread."""
        if threading.current_thread() is self._loop_thread or executors.tools_share_the_stores_thread.get():
            return
        caught_up = asyncio.run_coroutine_threadsafe(self.catch_up(request_id), self._loop)
        wait([caught_up, self._ended], return_when=FIRST_COMPLETED)
        if self._ended.done():
            raise TurnIsOver

    async def _hold(self, request_id: UUID | None) -> None:
        """Admit a request outside the reader: admission may wait for other requests, which only the reader can end."""
        reached = asyncio.Event()
        self.post(_signal, reached.set)
        await reached.wait()
        try:
            if request_id:
                await self.reader.replies.admit(request_id, may_wait=True)
        except Exception as error:
            self.post(_raise, error)
            await asyncio.Future()


async def _signal(wake: Callable[[], None]) -> None:
    wake()


async def _raise(error: Exception) -> None:
    raise error


class _Guard(BaseCallbackHandler):
    """Refuses a tool that lacks its approval. The turn fails, even if the graph handles the error."""

    run_inline = raise_error = ignore_chain = ignore_chat_model = ignore_llm = True

    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    def on_tool_start(self, serialized: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        try:
            tool_guard.check(ToolRun(serialized["name"], kwargs.get("inputs"), kwargs.get("tool_call_id")))
        except NotApproved as error:
            self._relay.post(_raise, error)
            raise


class _Gate(BaseCallbackHandler):
    """Holds each node and tool back until what came before it is stored. It runs after `_Reporter`."""

    run_inline = ignore_chat_model = ignore_llm = True

    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    async def on_chain_start(self, *args: Any, **kwargs: Any) -> None:
        await self._relay.catch_up()

    on_tool_start = on_chain_start


class _ModelGate(BaseCallbackHandler):
    """The same for model requests. It is not inline, since LangChain leaks a coroutine if it is cancelled there."""

    ignore_agent = ignore_chain = ignore_custom_event = ignore_llm = ignore_retriever = ignore_retry = True

    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    async def on_chat_model_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        await self._relay.catch_up(run_id)


class _Reporter(BaseCallbackHandler):
    run_inline = True

    def __init__(self, relay: Relay) -> None:
        self._relay, self._replies, self._tools = relay, relay.reader.replies, relay.reader.tools
        self._tasks: dict[UUID | None, str] = {}  # The task of each run that is a part of the graph, outside its tools.
        self._has_started = False

    def on_chain_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        task = self._task_of(kwargs) if self._has_started else ""
        self._has_started = True
        if task is not None:
            self._tasks[run_id] = task

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        """Report a model request. A sub-agent's text and structured output are not shown to the user."""
        task, about = self._caller_of(kwargs), kwargs.get("metadata") or {}
        is_hidden = (
            self._task_of(kwargs) is None
            or TAG_NOSTREAM in (kwargs.get("tags") or ())
            or (kwargs.get("options") or {}).get("ls_structured_output_format")
        )
        reply = ModelReply(
            model=about.get("ls_model_name") or "",
            provider=about.get("ls_provider") or "",
            sent=messages[0],
            inside=metering.begin_request(run_id),
            task=task or "",
            in_tool=task is None,
            passage=None if is_hidden else Passage(task=task),
        )
        self._relay.post(self._relay.reader.asking, run_id, reply)
        self._relay.catch_up_on_thread(run_id)

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
            self._relay.post(self._replies.streamed, run_id, message)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        """The reader gets a copy, since a guard may change the message before it is read."""
        if isinstance(first := response.generations[0][0], ChatGeneration):
            self._relay.post(self._relay.reader.replied, run_id, first.message.model_copy())

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._relay.post(self._replies.failed, run_id)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        arguments = {"input": input_str} if kwargs.get("inputs") is None else kwargs["inputs"]
        call = CallStarted(kwargs.get("tool_call_id") or str(run_id), serialized["name"], arguments)
        self._relay.post(self._relay.reader.tool_starting, run_id, call, self._caller_of(kwargs))
        self._relay.catch_up_on_thread()

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(output, ToolMessage) and _FILE_AS_TEXT.search(output.text):
            logger.error("the tool %s returned a File. In a graph, give it to runtime.stream_writer()", output.name)
            output.content, output.status = FILE_NOT_GIVEN, "error"
        self._relay.post(self._relay.reader.tool_returned, run_id, output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(error, ValidationError) and (call_id := kwargs.get("tool_call_id")):
            self.on_tool_end(refusal(error, call_id), run_id=run_id)  # With a result, resuming will not repeat it.
        else:
            self._relay.post(self._tools.raised, run_id, error)

    def _caller_of(self, run: dict[str, Any]) -> str | None:
        """Like `_task_of`, but a run that has no parent belongs to the task that is running."""
        return self._task_of(run) if run.get("parent_run_id") else _task_in(ensure_config())

    def _task_of(self, run: dict[str, Any]) -> str | None:
        """None inside a tool, and for a run that was given callbacks of its own, which has no parent."""
        parents = self._tasks.get(run.get("parent_run_id"))
        return None if parents is None else _task_in(run) or parents


def _task_in(run: Any) -> str:
    return str((run.get("metadata") or {}).get("langgraph_checkpoint_ns", ""))
