"""Keeps the row of each of a graph's tool calls, from its start to its result or its interrupt."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command, PregelTask
from pydantic import ValidationError

from chat_scopes.backends import tool_results
from chat_scopes.backends.base import Emit, Paused, Request
from chat_scopes.backends.events import AskedQuestion, CallEnded, CallStarted, SaveNow
from chat_scopes.backends.langgraph.interrupts import WaitingRow, asked_by
from chat_scopes.values.shapes import Failure


class ToolRows:
    def __init__(self, emit: Emit) -> None:
        self.count = 0
        self._emit = emit
        # These four are by the model's id for a call.
        self._proposed: dict[str, CallStarted] = {}  # Asked for by a model, and not started yet.
        self._open_rows: dict[str, str] = {}
        self._settled: set[str] = set()  # Denied or answered. Their tools run again, but their rows have ended.
        self._replied_to: set[str] = set()  # Those that waited and have not ended since. Providers reuse ids.
        self._runs: dict[UUID, CallStarted] = {}
        self._interrupted: dict[str, CallStarted] = {}  # By the interrupt's id.
        self._resumed: list[WaitingRow] = []
        self._run_ended = asyncio.Event()

    async def resume(self, waiting: list[WaitingRow], request: Request) -> None:
        """Take over the rows that the user has replied to."""
        self._resumed, self._replied_to = waiting, {row.call_id for row in waiting if row.call_id}
        for row in waiting:
            if request.is_approved(row.row_id):
                self._open_rows[row.call_id or row.row_id] = row.row_id
                await self._emit(CallStarted(row.row_id, "", row.arguments))  # The row has its name already.
            elif row.call_id:
                self._settled.add(row.call_id)

    def proposed(self, message: AIMessage) -> None:
        for call in message.tool_calls:
            if call["id"]:
                self._proposed[call["id"]] = CallStarted(call["id"], call["name"], call["args"])
                if call["id"] not in self._open_rows:  # In a subgraph, we do not see a denied call end.
                    self._free_id(call["id"])

    async def started(self, run_id: UUID, call: CallStarted) -> None:
        self._runs[run_id] = call
        self._proposed.pop(call.id, None)
        if call.id not in self._settled:
            self.count += 1
            await self._emit(SaveNow(), replace(call, id=self._open_rows.setdefault(call.id, call.id)))

    def call_id_of(self, run_id: UUID) -> str:
        return self._runs[run_id].id

    async def returned(self, run_id: UUID, output: Any, message: ToolMessage | None) -> None:
        """`message` is what the model will get, if the tool gave one."""
        call = self._forget_run(run_id)
        if message and call.id not in self._open_rows:  # No row ends, which would have saved the result.
            await self._emit(SaveNow())
        if message:
            await self._end(call.id, _shown(message), "error" if message.status == "error" else None)
        else:
            await self._end(call.id, None if isinstance(output, Command) else await tool_results.plain(output))

    async def raised(self, run_id: UUID, error: BaseException) -> None:
        call = self._forget_run(run_id)
        if isinstance(error, GraphInterrupt):  # The innermost tool reports it first.
            self._interrupted = {interrupt.id: call for interrupt in error.args[0]} | self._interrupted
        elif isinstance(error, ParentCommand):
            await self._end(call.id, None)
        elif isinstance(error, Exception):
            await self._end(call.id, None, "bad_arguments" if isinstance(error, ValidationError) else "error")

    async def wait_beside_interrupt(self) -> None:
        """A `ToolNode` ends as soon as one of its calls interrupts. The results of its other calls are needed too."""
        while self._interrupted and self._runs:
            self._run_ended.clear()
            await self._run_ended.wait()

    async def added(self, result: ToolMessage) -> None:
        """A node put this result in the state. If no LangChain tool ran for it, its row is written now."""
        if call := self._proposed.pop(result.tool_call_id, None):
            self.count += 1
            self._open_rows[call.id] = call.id
            await self._emit(call)
        await self._end(result.tool_call_id, _shown(result), "error" if result.status == "error" else None)

    async def end_approved_nodes(self) -> None:
        """A node that was approved has no result. Its row ends when the graph gets past it."""
        for row in self._resumed:
            if row.call_id is None:
                await self._end(row.row_id, None)

    async def pause(self, tasks: Iterable[PregelTask], declined: list[WaitingRow]) -> tuple[Paused, list[WaitingRow]]:
        """The rows for the tasks' interrupts, other than those of questions that the user has declined."""
        declined_ids = {row.interrupt_id for row in declined}
        outcome, waiting, unanswered = Paused(), [], list(self._proposed.values())
        for task in tasks:
            for interrupt in (each for each in task.interrupts if each.id not in declined_ids):
                inside = self._interrupted.get(interrupt.id)
                for row, asked in asked_by(interrupt, task.name, inside, unanswered):
                    if row.call_id in self._replied_to:
                        # The call waits a second time. A row can be decided only once, so it goes on in a new row.
                        await self._end(row.row_id, None, "interrupted")
                        row = replace(row, row_id=interrupt.id)
                    waiting.append(row)
                    if isinstance(asked, AskedQuestion):
                        outcome.questions.append(replace(asked, id=row.row_id))
                    else:
                        outcome.calls.append(replace(asked, id=row.row_id))
        # A subgraph lists its interrupts as they happened. The user should see the calls in the model's order.
        places = {call_id: place for place, call_id in enumerate(self._proposed)}
        outcome.calls.sort(key=lambda call: places.get(call.id, len(places)))
        return outcome, waiting

    def _forget_run(self, run_id: UUID) -> CallStarted:
        self._run_ended.set()
        return self._runs.pop(run_id)

    def _free_id(self, call_id: str) -> None:
        self._settled.discard(call_id)
        self._replied_to.discard(call_id)

    async def _end(self, call_id: str, output: Any, failure: Failure | None = None) -> None:
        self._free_id(call_id)
        if row_id := self._open_rows.pop(call_id, None):
            await self._emit(CallEnded(row_id, output, failure))


def result_in(output: Any, call_id: str) -> ToolMessage | None:
    """A tool that updates the graph's state returns its result inside a `Command`."""
    update = output.update if isinstance(output, Command) else None
    found = update.get("messages", ()) if isinstance(update, dict) else [output]
    return next((each for each in found if isinstance(each, ToolMessage) and each.tool_call_id == call_id), None)


def _shown(result: ToolMessage) -> Any:
    """LangChain sends a tool's dict or list to the model as JSON text. `TOOL_VIEW` and cards get the value."""
    try:
        return json.loads(result.text) if result.text.startswith(("{", "[")) else result.text
    except ValueError:
        return result.text
