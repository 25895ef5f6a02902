"""Follows one run of a graph, and emits its events and its state."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from chat_scopes.backends.base import Done, Emit, Failed, Outcome, Request
from chat_scopes.backends.events import SaveNow
from chat_scopes.backends.langgraph.checkpoints import Checkpoints
from chat_scopes.backends.langgraph.replies import Replies
from chat_scopes.backends.langgraph.state import Pause, Record, Start
from chat_scopes.backends.langgraph.tools import ToolRows
from chat_scopes.values.context import CutShort, Source
from chat_scopes.values.files import File
from chat_scopes.values.text import tokens_in


class GraphReader:
    def __init__(self, request: Request, emit: Emit, start: Start, checkpoints: Checkpoints) -> None:
        self.replies, self.tools = Replies(emit, start.unmerged), ToolRows(emit)
        self._request, self._emit, self._start, self._checkpoints = request, emit, start, checkpoints
        self._record = Record(messages=start.new, unmerged=start.unmerged, values=start.values)
        # The graph's messages from before this turn, and all of them as of its last step.
        self._earlier: list[BaseMessage] = []
        self._latest: list[BaseMessage] | None = None

    @property
    def has_acted(self) -> bool:
        return bool(self.replies.has_text or self.tools.count or self._start.pause)

    async def begin(self) -> None:
        await self._update()
        if self._start.pause:
            await self.tools.resume(self._start.pause.waiting, self._request)

    async def replied(self, run_id: UUID, message: AIMessage) -> None:
        is_shown = await self.replies.ended(run_id, message)
        self.tools.proposed(message)
        if is_shown:
            await self._update(unmerged=[*self._record.unmerged, message])

    async def tool_returned(self, run_id: UUID, output: Any) -> None:
        if message := await self.tools.returned(run_id, output):
            await self._update(unmerged=[*self._record.unmerged, message])
            await self._emit(SaveNow())

    async def written(self, item: Any) -> None:
        """What a node or a tool gave its stream writer. Anything else that it writes is meant for other clients."""
        if isinstance(item, Source | File):
            await self._emit(item)

    async def stepped(self, values: dict[str, Any]) -> None:
        """The graph's state at its start, and after each step."""
        if "__interrupt__" in values:  # The step is unfinished.
            return
        messages = convert_to_messages(values.get("messages", ()))
        before, self._latest = self._latest, messages
        if before is None:
            self._earlier = messages if self._start.pause else messages[: len(self._start.earlier)]
            return
        # Under a reducer other than `add_messages`, a message may have no id. It is then known by its place.
        known = {message.id or place for place, message in enumerate(before)}
        for place, message in enumerate(messages):
            if (message.id or place) not in known:
                await self._show(message)
        await self.tools.end_approved_nodes()
        rewritten = messages[: len(self._earlier)] != self._earlier
        dumped, stored = self._checkpoints.dump_values(values), self._record.values
        own = messages if rewritten else messages[len(self._earlier) :]
        await self._update(messages=own, replaces_earlier=rewritten, unmerged=[], values=dumped)
        if dumped != stored:
            await self._emit(SaveNow())

    async def conclude(self) -> Outcome:
        await self.tools.end_approved_nodes()
        snapshot = await self._checkpoints.graph.aget_state(self._checkpoints.config)
        if snapshot.interrupts:
            paused, waiting = await self.tools.pause(snapshot.tasks)
            await self._update(pause=Pause(checkpoints=self._checkpoints.dump(), waiting=waiting))
            return paused
        if self.replies.cut_short == "filtered" and not self.replies.has_text:
            return Failed("refused", Exception("The provider refused."))
        if self.replies.cut_short:
            return CutShort(reason=self.replies.cut_short)
        return Done() if self.has_acted else Failed("empty", Exception("The graph added no text to its messages."))

    async def _show(self, message: BaseMessage) -> None:
        if isinstance(message, AIMessage):
            await self.replies.added(message)
        elif isinstance(message, ToolMessage):
            await self.tools.added(message)

    async def _update(self, **changes: Any) -> None:
        self._record = replace(self._record, **changes)
        await self._emit(self._record.dump(sum(tokens_in(file.text) for file in self._request.memory.files)))
