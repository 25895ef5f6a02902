"""Answers a turn by running a compiled graph."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from asgiref.sync import sync_to_async
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from chat_scopes.backends import compaction, threads
from chat_scopes.backends.base import Emit, Failed, Outcome, PlainModel, Request
from chat_scopes.backends.events import FilesGiven, FilesRefused
from chat_scopes.backends.langgraph import faults, state
from chat_scopes.backends.langgraph.attachments import Images
from chat_scopes.backends.langgraph.callbacks import Relay
from chat_scopes.backends.langgraph.checkpoints import Checkpoints
from chat_scopes.backends.langgraph.interrupts import resume_command
from chat_scopes.backends.langgraph.reader import GraphReader
from chat_scopes.backends.langgraph.replies import ResponseCutShort
from chat_scopes.values.memory import Exchange, Memory


@dataclass(frozen=True)
class LangGraphBackend:
    graph: Any
    summary_model: PlainModel | None

    async def run(self, request: Request, emit: Emit) -> Outcome:
        if problem := problem_with(self.graph):
            return Failed("misconfigured", TypeError(problem))
        images = Images()
        outcome, has_acted = await self._attempt(request, images, emit)
        if isinstance(outcome, Failed) and not has_acted and images.give_way(outcome):
            outcome, has_acted = await self._attempt(request, images, emit)
        if isinstance(outcome, Failed) and outcome.kind == "too_long" and not has_acted:
            memory = await compaction.compact(request.memory, self.summary_model, self.retell, emit, overflowed=True)
            if memory is None:
                return Failed("summary_failed", outcome.cause)
            if memory is not request.memory:
                outcome, _ = await self._attempt(replace(request, memory=memory), images, emit)
        if not isinstance(outcome, Failed) and (refusals := images.refusals()):
            await emit(FilesRefused(refusals))
        return outcome

    def retell(self, exchange: Exchange) -> str:
        return state.retell(exchange)

    async def _attempt(self, request: Request, images: Images, emit: Emit) -> tuple[Outcome, bool]:
        """Run the graph once. Also returns whether it showed or did anything, after which it cannot start over."""
        checkpoints = Checkpoints(self.graph, str(request.context.conversation_id))
        start = await asyncio.to_thread(state.start_of, request)
        if start.pause:
            checkpoints.restore(start.pause.checkpoints)
            given: Any = resume_command(start.pause.waiting, request)
        else:
            checkpoints.seed(start.values)
            given = {"messages": await _with_images([*start.earlier, *start.new], images, request.memory, emit)}
        reader = GraphReader(request, emit, start, checkpoints)
        await reader.begin()
        try:
            with threads.through_asgiref():
                relay = Relay(reader)
                await relay.read_until_done(_stream(checkpoints, given, request, relay))
        except ResponseCutShort:
            pass
        except Exception as error:
            if reason := faults.reason_of(error):
                return Failed(reason, error), reader.has_acted
            raise
        return await reader.conclude(), True


def problem_with(graph: Any) -> str | None:
    """What keeps this graph from being a chat's agent, if anything does."""
    if "messages" not in graph.channels:
        return 'The graph\'s state has no "messages". Build it on MessagesState, or call it from a generator.'
    if graph.interrupt_before_nodes or graph.interrupt_after_nodes:
        return "Nobody can resume interrupt_before or interrupt_after in a chat. Call interrupt() in the node."
    return None


async def _with_images(messages: list[BaseMessage], images: Images, memory: Memory, emit: Emit) -> list[BaseMessage]:
    if not (memory.files or any(exchange.files for exchange in memory.exchanges)):
        return messages
    await sync_to_async(images.load)(memory)
    await emit(FilesGiven(images.notices(memory)))
    return [images.put_in(message) for message in messages]


async def _stream(checkpoints: Checkpoints, given: Any, request: Request, relay: Relay) -> None:
    config: RunnableConfig = {**checkpoints.config, "callbacks": relay.handlers}
    # Asking for "messages" makes the models stream. Their tokens come by callback, in order with the tool calls.
    parts = checkpoints.graph.astream(
        given,
        config,
        context=request.context,
        stream_mode=["values", "custom", "messages"],
        subgraphs=True,
        durability="exit",
        version="v1",
    )
    async with aclosing(parts):
        async for subgraph, mode, data in parts:
            if mode == "custom":
                relay.post(relay.reader.written, data)
            elif mode == "values" and not subgraph:
                relay.post(relay.reader.stepped, data)
