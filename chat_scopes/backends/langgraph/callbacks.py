"""Carries what happens in a graph, on any thread, to its reader: in order, and one thing at a time."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.constants import TAG_NOSTREAM

from chat_scopes.backends import threads
from chat_scopes.backends.events import CallStarted
from chat_scopes.backends.langgraph.reader import GraphReader
from chat_scopes.backends.langgraph.replies import Reply


class TurnEnded(BaseException):
    """Unwinds a thread of the graph whose turn is over. It is no `Exception`, which LangGraph would handle or retry."""


class Relay:
    def __init__(self, reader: GraphReader) -> None:
        self.reader = reader
        self.handlers: list[BaseCallbackHandler] = [_Reporter(self), _Gate(self), _ModelGate(self)]
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        self._queue: asyncio.Queue[Callable[[], Awaitable[None]] | None] = asyncio.Queue()
        self._ended: Future[None] = Future()

    async def read_until_done(self, run_graph: Coroutine[Any, Any, None]) -> None:
        """If the reader raises, as at a limit, or the turn is stopped, the graph is cancelled."""
        graph = asyncio.create_task(run_graph, name="chat-scopes graph")
        graph.add_done_callback(lambda _: self._queue.put_nowait(None))
        try:
            async with threads.apart_from_tools():
                while read := await self._queue.get():
                    await read()
            graph.result()
        finally:
            self._ended.set_result(None)
            graph.cancel()
            await asyncio.gather(graph, return_exceptions=True)

    def post(self, read: Callable[..., Awaitable[None]], *args: Any) -> None:
        if threading.current_thread() is self._loop_thread:
            self._queue.put_nowait(partial(read, *args))
        elif self._ended.done():
            raise TurnEnded
        else:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, partial(read, *args))

    async def catch_up(self) -> None:
        """Wait until all that was posted has been recorded."""
        if asyncio.get_running_loop() is self._loop:  # For a sync call, LangChain runs this on a loop of its own.
            reached = asyncio.Event()
            self.post(_signal, reached.set)
            await reached.wait()

    def catch_up_on_thread(self) -> None:
        """The same for a plain function, which runs on a thread."""
        if threading.current_thread() is self._loop_thread or threads.tools_share_the_stores_thread.get():
            return
        woken = threading.Event()
        self.post(_signal, woken.set)
        self._ended.add_done_callback(lambda _: woken.set())
        woken.wait()
        if self._ended.done():
            raise TurnEnded


async def _signal(wake: Callable[[], None]) -> None:
    wake()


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

    async def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        await self._relay.catch_up()


class _Reporter(BaseCallbackHandler):
    run_inline = True

    def __init__(self, relay: Relay) -> None:
        self._relay, self._replies, self._tools = relay, relay.reader.replies, relay.reader.tools
        self._tool_runs: set[UUID | None] = set()  # The runs of tools, and all the runs within them.

    def on_chain_start(self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any) -> None:
        if parent_run_id in self._tool_runs:
            self._tool_runs.add(run_id)

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        """A sub-agent's words and structured output are for the graph, not for the user."""
        hidden = (
            kwargs.get("parent_run_id") in self._tool_runs
            or TAG_NOSTREAM in (kwargs.get("tags") or ())
            or (kwargs.get("options") or {}).get("ls_structured_output_format")
        )
        about = kwargs.get("metadata") or {}
        model, provider = about.get("ls_model_name", ""), about.get("ls_provider", "")
        reply = Reply(model=model, provider=provider, sent=messages[0], shown=not hidden)
        self._relay.post(self._replies.started, run_id, reply)
        self._relay.catch_up_on_thread()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
            self._relay.post(self._replies.streamed, run_id, message)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(first := response.generations[0][0], ChatGeneration):
            self._relay.post(self._relay.reader.replied, run_id, first.message)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._relay.post(self._replies.failed, run_id)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        self._tool_runs.add(run_id)
        arguments = {"input": input_str} if kwargs.get("inputs") is None else kwargs["inputs"]
        call = CallStarted(kwargs.get("tool_call_id") or str(run_id), serialized["name"], arguments)
        self._relay.post(self._tools.started, run_id, call)
        self._relay.catch_up_on_thread()

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._relay.post(self._relay.reader.tool_returned, run_id, output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._relay.post(self._tools.raised, run_id, error)
