"""Follows one run of a graph, and emits its events and its state."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command

from chat_scopes.backends.base import Done, Emit, Failed, Outcome, Request
from chat_scopes.backends.events import CallsProposed, CallStarted, SaveNow
from chat_scopes.backends.langgraph.answer import GraphAnswer, Passage
from chat_scopes.backends.langgraph.checkpoints import Checkpoints, Rewrite
from chat_scopes.backends.langgraph.interrupts import WaitingRow, is_declined
from chat_scopes.backends.langgraph.model_replies import ModelReply, Replies
from chat_scopes.backends.langgraph.progress import INTERRUPTED, GraphProgress, Position
from chat_scopes.backends.langgraph.rejected_replies import Review
from chat_scopes.backends.langgraph.state import NOT_RUN, Record, StartingPoint, answer_in, repaired
from chat_scopes.backends.langgraph.structure import Structure, is_within, namespace_of
from chat_scopes.backends.langgraph.tool_rows import ToolRows, result_in
from chat_scopes.values.context import CutReason, CutShort, Source
from chat_scopes.values.file_contents import File
from chat_scopes.values.text import tokens_in


class ResponseCutShort(Exception):
    """Ends the graph's run before it calls a tool with arguments that are not whole."""

    def __init__(self, reason: CutReason) -> None:
        self.reason = reason


class GraphReader:
    def __init__(
        self, request: Request, emit: Emit, start: StartingPoint, checkpoints: Checkpoints, structure: Structure
    ) -> None:
        self._request, self._emit, self._start = request, emit, start
        self._checkpoints, self._structure = checkpoints, structure
        self._answer = GraphAnswer(emit)
        self._review = Review(structure, start.position.rejected_ids if start.position else [])
        self._progress = GraphProgress(checkpoints, structure, start.position)
        self.replies, self.tools = Replies(emit, self._answer), ToolRows(emit)
        self.record = Record(messages=start.new, unmerged=start.unmerged, values=start.values)
        # The graph's messages from before this turn, and all of them as of its last step.
        self._earlier: list[BaseMessage] = []
        self._latest: list[BaseMessage] | None = None
        # The namespaces whose guards have yet to pass a reply, with their latest values.
        self._unchecked: dict[str, dict[str, Any] | None] = {}
        self._rewritten_ids: set[str | None] = set()  # A message with one of these has replaced a rejected one.
        self._cut_short: dict[str | None, CutReason] = {}  # By a message's id.
        self._last_was_cut = False

    @property
    def has_answered(self) -> bool:
        return bool(self._answer.has_text or self.tools.count or self._start.position)

    @property
    def has_acted(self) -> bool:
        return self.has_answered or self.record.position is not None

    async def start_again(self, rewrite: Rewrite) -> StartingPoint:
        """After a failed run: how to go on in the same turn, with changed messages."""
        await self._reject(self._review.graph_went_on())
        record, messages = self.record, self.messages()
        if record.position is None:
            return StartingPoint(values=record.values, new=rewrite(messages), is_whole=True)
        return StartingPoint(
            values=record.values,
            position=replace(record.position, seen=None),
            unmerged=rewrite(record.unmerged),
            shown=tuple(message.text.strip() for message in messages),
            rewrite=rewrite,
            is_whole=True,
        )

    def messages(self) -> list[BaseMessage]:
        return repaired([*(self._latest or ()), *self.record.unmerged], INTERRUPTED)

    async def begin(self) -> None:
        waiting = self._start.position.waiting if self._start.position else []
        for row in waiting:
            if self._request.is_approved(row.row_id):
                self._progress.approved(row)
        await self._update(position=self._position(self._progress.advance()))
        await self.tools.resume(waiting, self._request)

    async def asking(self, run_id: UUID, reply: ModelReply) -> None:
        self.replies.running[run_id], namespace = reply, namespace_of(reply.task)
        if not reply.in_tool:
            self._progress.writing_in = namespace
            await self._save_position()
        if passage := reply.passage:
            await self._reject(self._review.asking_again(reply.task))
            self._review.watch(passage)
            passage.is_held = self._structure.is_agents_model(reply.task) and self._structure.is_guarded(namespace)
            if passage.is_held:
                self._unchecked.setdefault(namespace, None)
            else:
                await self._answer.add(passage)

    async def replied(self, run_id: UUID, message: AIMessage) -> None:
        reply, cut_short = await self.replies.ended(run_id, message)
        if cut_short:
            self._cut_short[message.id] = cut_short
        if not reply.in_tool:
            self._progress.writing_in, self._last_was_cut = None, bool(cut_short)
        if cut_short and (message.tool_calls or message.invalid_tool_calls):
            raise ResponseCutShort(cut_short)
        self.tools.proposed(message)
        if message.tool_calls and not reply.in_tool:
            await self._emit(CallsProposed())
        if reply.passage:
            recorded = _without_text(message) if reply.passage.is_held else message
            await self._update(unmerged=[*self.record.unmerged, recorded])

    async def tool_starting(self, run_id: UUID, call: CallStarted, task: str | None) -> None:
        """Record a tool call. `task` is None for a call inside another tool.

        The resume position is emitted first, so that a stored call never lacks the note that resuming would repeat it.
        """
        if task is not None:
            self._review.tool_started()
            call_id = None if call.id == str(run_id) else call.id
            self._progress.call_started(task, call_id, is_resumable=not self._must_stay)
            await self._advance()
        await self.tools.started(run_id, call)

    async def tool_returned(self, run_id: UUID, output: Any) -> None:
        """The result enters the state before its row ends. One save then has both, and no crash comes between them."""
        call_id = self.tools.call_id_of(run_id)
        if isinstance(output, Command):
            self._progress.call_changed_state(call_id)
        if message := result_in(output, call_id):
            await self._update(unmerged=[*self.record.unmerged, message])
        await self.tools.returned(run_id, output, message)

    async def task_finished(self, task_id: str) -> None:
        self._progress.task_finished(task_id)
        await self._save_position()

    async def task_reported(self, namespace: str, task: dict[str, Any]) -> None:
        """A task has started, or has ended with a `result`. An agent's tools start once its guards have passed."""
        if "result" not in task and task["name"] == "tools":
            await self._release(namespace)
        elif task.get("result") == {} and not (task["error"] or task["interrupts"]):
            path = "|".join(filter(None, [namespace, f"{task['name']}:{task['id']}"]))
            await self._reject(self._review.task_wrote_nothing(path))

    async def written(self, item: Any) -> None:
        """Pass on a source or a file from the graph's stream writer. Other items are meant for other clients."""
        if isinstance(item, Source | File):
            await self._emit(item)

    async def stepped(self, namespace: str, values: Any) -> None:
        """A graph's state at its start, and after each step."""
        if not isinstance(values, dict) or "__interrupt__" in values:  # The step is unfinished.
            return
        if not namespace and self._latest is None and not self._starts_with_news(values):
            return
        for inner in [each for each in self._unchecked if each != namespace and is_within(each, namespace)]:
            await self._release(inner)
        if namespace in self._unchecked:
            self._unchecked[namespace] = values
            return
        await self._judge(namespace, values)
        if not namespace:
            await self._merge(values)

    async def fail(self) -> None:
        """The graph has raised an error."""
        await self._reject(self._review.graph_failed(self._progress.finished))

    async def conclude(self, cut_short: CutReason | None = None) -> Outcome:
        """`cut_short` is given if the run was ended at a reply."""
        await self.tools.end_approved_nodes()
        await self._reject(self._review.graph_went_on())
        if not cut_short:
            snapshot = await self._checkpoints.graph.aget_state(self._checkpoints.config)
            resumed = self._start.position.waiting if self._start.position else []
            declined = [row for row in resumed if is_declined(row, self._request)]
            paused, waiting = await self.tools.pause(snapshot.tasks, declined)
            if waiting:
                await self._update(position=self._position(self._progress.position(), [*waiting, *declined]))
                return paused
            await self._release("")
            if declined:
                await self._leave_unanswered(snapshot.values, resumed)
        if cut := self._answer.cut_short:
            cut_short = cut_short or cut.cut_short
        if cut_short:
            await self._update(cut_text="".join(cut.written) if cut else "")
            return self._cut_outcome(cut_short)
        self._progress.graph_finished()
        await self._update(position=None)
        return Done() if self.has_answered else Failed("empty", Exception("The graph added no text to its messages."))

    def _cut_outcome(self, cut_short: CutReason) -> Outcome:
        if cut_short == "filtered" and not self._answer.has_text:
            return Failed("refused", Exception("The provider refused."))
        if cut_short == "dropped" and not self._answer.has_text:
            return Failed("unreachable", Exception("The provider ended its reply before any text."))
        return CutShort(reason=cut_short)

    def _starts_with_news(self, values: dict[str, Any]) -> bool:
        """Note the root graph's first values, and return whether they hold messages that we have yet to record."""
        messages, position = convert_to_messages(values.get("messages", ())), self._start.position
        self._latest = messages[: position.seen] if position else messages
        self._earlier = self._latest if position else messages[: len(self._start.earlier)]
        self._review.stepped("", values, [])
        if len(self._latest) < len(messages) and self._structure.is_guarded(""):
            self._unchecked[""] = values
        return self._start.is_whole or len(self._latest) < len(messages)

    async def _release(self, namespace: str) -> None:
        if namespace in self._unchecked and (values := self._unchecked.pop(namespace)):
            await self.stepped(namespace, values)
            await self._save_position()

    async def _judge(self, namespace: str, values: dict[str, Any]) -> None:
        earlier_ids = {message.id for message in self._earlier} - {None}
        listed = values.get("messages")
        own = (
            [each for each in listed if getattr(each, "id", None) not in earlier_ids]
            if isinstance(listed, list)
            else []
        )
        await self._reject(self._review.stepped(namespace, values, [m for m in own if isinstance(m, BaseMessage)]))
        for passage in self._review.held_in(namespace):
            await self._answer.add(passage)
            if (passed := passage.message) is not None:
                await self._update(unmerged=[passed if m.id == passed.id else m for m in self.record.unmerged])

    async def _merge(self, values: dict[str, Any]) -> None:
        """Show what the root graph's nodes have added to its messages, and record its state."""
        messages = convert_to_messages(values.get("messages", ()))
        before, self._latest = self._latest or [], messages
        # Under a reducer other than `add_messages`, a message may have no id. It is then known by its place.
        known = {message.id or place for place, message in enumerate(before)} - self._rewritten_ids
        self._rewritten_ids = set()
        for place, message in enumerate(messages):
            if (message.id or place) not in known and message.id not in self._review.rejected_ids:
                await self._show(message)
        await self.tools.end_approved_nodes()
        is_whole = self._start.is_whole or messages[: len(self._earlier)] != self._earlier
        own = [m for m in messages[0 if is_whole else len(self._earlier) :] if m.id not in self._review.rejected_ids]
        dumped, stored, position = self._checkpoints.dump_values(values), self.record.values, self.record.position
        if position and not self._must_stay:
            position = self._position(position)
        await self._update(messages=own, replaces_earlier=is_whole, unmerged=[], values=dumped, position=position)
        if dumped != stored:
            await self._emit(SaveNow())

    async def _show(self, message: BaseMessage) -> None:
        if isinstance(message, ToolMessage):
            await self.tools.added(message)
        elif isinstance(message, AIMessage):
            streamed = (passage.text for passage in self._answer.passages if passage.task is not None)
            text, cut_short = answer_in(message), self._cut_short.get(message.id)
            if message.text.strip() not in (*streamed, *self._start.shown) and (text.strip() or cut_short):
                passage = Passage(message=message.model_copy(), has_ended=True, cut_short=cut_short, unwritten=[text])
                self._review.watch(passage, in_messages_of="")
                await self._answer.add(passage)

    async def _reject(self, passages: Iterable[Passage]) -> None:
        """Remove these passages. The state is updated first, because withdrawing a text also saves the state."""
        for passage in passages:
            withdrawn, message = self._answer.remove(passage), passage.message
            gone = {message.id} - {None} if message is not None else set()
            self._rewritten_ids |= gone
            await self._update(
                messages=[each for each in self.record.messages if each.id not in gone],
                unmerged=[_without_text(each) if each.id in gone else each for each in self.record.unmerged],
            )
            if withdrawn:
                await self._emit(withdrawn)
            await self._answer.write()

    async def _leave_unanswered(self, values: dict[str, Any], resumed: list[WaitingRow]) -> None:
        """Record what the step's other tasks have done. A step with a declined question never finishes by itself."""
        unmerged = self.record.unmerged
        await self._merge(values)
        merged_ids = {message.id for message in self.record.messages} - {None}
        not_run = [
            ToolMessage(NOT_RUN, tool_call_id=row.call_id, status="error")
            for row in resumed
            if row.call_id and row.row_id not in self._request.answers
        ]
        await self._update(unmerged=[*(each for each in unmerged if each.id not in merged_ids), *not_run])

    @property
    def _must_stay(self) -> bool:
        """Whether the resume position must stay, so that a reply that is unchecked or cut short is asked for again."""
        return bool(self._unchecked or self._last_was_cut or self._answer.cut_short)

    async def _advance(self) -> bool:
        position = None if self._must_stay else self._progress.advance()
        await self._update(position=self._position(position) or self.record.position)
        return position is not None

    async def _save_position(self) -> None:
        if not self._structure.is_agent_loop and await self._advance():
            await self._emit(SaveNow())

    def _position(self, position: Position | None, waiting: Iterable[WaitingRow] = ()) -> Position | None:
        resumed = self._start.position
        seen = len(self._latest) if self._latest is not None else resumed.seen if resumed else None
        return position and replace(position, waiting=[*waiting], seen=seen, rejected_ids=self._review.rejected_ids)

    async def _update(self, **changes: Any) -> None:
        repeats_calls, has_open_part = self._progress.repeats_calls, self._answer.has_open_part
        self.record = replace(self.record, repeats_calls=repeats_calls, has_open_part=has_open_part, **changes)
        await self._emit(self.record.dump(sum(tokens_in(file.text) for file in self._request.memory.files)))


def _without_text(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update={"content": ""})
