"""Answers a turn by running a compiled graph."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from chat_scopes.backends import executors, metering, refitting, tool_guard
from chat_scopes.backends.base import Emit, Failed, Outcome, PlainModel, Request
from chat_scopes.backends.events import FilesGiven, FilesRefused
from chat_scopes.backends.langgraph import faults, shrinking, state, tool_nodes
from chat_scopes.backends.langgraph.attachments import Images, without_images
from chat_scopes.backends.langgraph.callbacks import Relay
from chat_scopes.backends.langgraph.checkpoints import Checkpoints, Rewrite
from chat_scopes.backends.langgraph.interrupts import WaitingRow, resume_command
from chat_scopes.backends.langgraph.reader import GraphReader, ResponseCutShort
from chat_scopes.backends.langgraph.state import StartingPoint
from chat_scopes.backends.langgraph.structure import Structure
from chat_scopes.values.memory import Exchange, Memory


@dataclass(frozen=True)
class LangGraphBackend:
    graph: Any
    summary_model: PlainModel | None

    async def run(self, request: Request, emit: Emit) -> Outcome:
        if problem := problem_with(self.graph):
            return Failed("misconfigured", TypeError(problem))
        images = Images()
        attempt = partial(self._attempt, images=images, emit=emit)
        outcome = await refitting.run(attempt, request, self.summary_model, self.retell, emit)
        if not isinstance(outcome, Failed) and (refusals := images.refusals()):
            await emit(FilesRefused(refusals))
        return outcome

    def retell(self, exchange: Exchange) -> str:
        return state.retell(exchange)

    async def _attempt(self, request: Request, images: Images, emit: Emit) -> tuple[Outcome, bool]:
        """Also returns whether the graph showed or did anything, after which it cannot start over."""
        start = await asyncio.to_thread(state.start_of, request)
        outcome, reader = await self._run_graph(request, start, images, emit)
        if not isinstance(outcome, Failed) or reader.record.repeats_calls:
            return outcome, True
        rewrite: Rewrite | None = None
        if outcome.kind == "too_long" and reader.has_acted:
            rewrite = await shrinking.fitting(reader.messages(), request.memory, outcome, self.summary_model, emit)
        elif not reader.has_answered and images.give_way(outcome):
            rewrite = without_images
        if rewrite is None:
            return outcome, reader.has_acted
        has_acted = reader.has_acted
        start = await reader.start_again(rewrite) if has_acted else start
        outcome, reader = await self._run_graph(request, start, images, emit)
        return outcome, has_acted or reader.has_acted

    async def _run_graph(
        self, request: Request, start: StartingPoint, images: Images, emit: Emit
    ) -> tuple[Outcome, GraphReader]:
        position, structure = start.position, Structure(self.graph)
        graph = tool_nodes.adapted(self.graph, position, start.unmerged)
        checkpoints = Checkpoints(graph, structure, str(request.context.conversation_id))
        if position:
            checkpoints.restore(position.checkpoints, start.added, start.rewrite)
            if images.withheld:
                await emit(FilesGiven(images.notices(request.memory)))
            given: Any = resume_command(position.waiting, request)
        else:
            checkpoints.seed(start.values)
            given = {"messages": await _with_images([*start.earlier, *start.new], images, request.memory, emit)}
        reader = GraphReader(request, emit, start, checkpoints, structure)
        await reader.begin()
        relay = Relay(reader)
        if not structure.is_agent_loop:
            checkpoints.saver.on_finished = partial(relay.post, reader.task_finished)
        permits = [partial(_is_call_of, row) for row in (position.waiting if position else ()) if _runs(row, request)]
        try:
            with executors.through_asgiref(), metering.pydantic_ai_requests(emit), tool_guard.permitting(permits):
                error = await relay.read_until_done(_stream(checkpoints, given, request, relay))
        except ResponseCutShort as cut:
            error = cut
        except Exception:
            await reader.replies.abandon()
            raise
        await reader.replies.abandon()
        if isinstance(error, ResponseCutShort):
            return await reader.conclude(error.reason), reader
        if error is None:
            return await reader.conclude(), reader
        await reader.fail()
        if reason := faults.reason_of(error, request.memory.tokens):
            return Failed(reason, error), reader
        raise error


def problem_with(graph: Any) -> str | None:
    """What keeps this graph from being a chat's agent, if anything does."""
    if "messages" not in graph.channels:
        return 'The graph\'s state has no "messages". Build it on MessagesState, or call it from a generator.'
    if graph.interrupt_before_nodes or graph.interrupt_after_nodes:
        return "Nobody can resume interrupt_before or interrupt_after in a chat. Call interrupt() in the node."
    return None


def _runs(row: WaitingRow, request: Request) -> bool:
    """Whether a row's tool starts as the graph resumes. One that has asked a second time does, to get any reply."""
    return request.is_approved(row.row_id) or row.row_id == row.interrupt_id


def _is_call_of(row: WaitingRow, run: tool_guard.ToolRun) -> bool:
    return run.call_id is not None and run.call_id == row.call_id


async def _with_images(messages: list[BaseMessage], images: Images, memory: Memory, emit: Emit) -> list[BaseMessage]:
    if not (memory.files or any(exchange.files for exchange in memory.exchanges)):
        return messages
    await images.load(memory)
    await emit(FilesGiven(images.notices(memory)))
    return [images.put_in(message) for message in messages]


async def _stream(checkpoints: Checkpoints, given: Any, request: Request, relay: Relay) -> Exception | None:
    """Run the graph. Its error is returned, not raised, to tell it apart from an error in our reader."""
    # Asking for "messages" makes the models stream. Their tokens come by callback, in order with the tool calls.
    parts = checkpoints.graph.astream(
        given,
        checkpoints.config,
        context=request.context,
        stream_mode=["values", "tasks", "custom", "messages"],
        subgraphs=True,
        # With "sync", LangGraph fails in any subgraph that has `checkpointer=False`.
        durability="async" if checkpoints.saver.on_finished else "exit",
        version="v1",
    )
    try:
        async with aclosing(parts):
            async for path, mode, data in parts:
                if mode == "custom":
                    relay.post(relay.reader.written, data)
                elif mode == "values":
                    relay.post(relay.reader.stepped, "|".join(path), data)
                elif mode == "tasks":
                    relay.post(relay.reader.task_reported, "|".join(path), data)
    except Exception as error:
        return error
    await relay.catch_up()
    await relay.reader.tools.wait_beside_interrupt()
    return None
