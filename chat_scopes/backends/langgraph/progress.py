"""Keeps track of where a graph can resume, and of the tool calls that it would then run again.

LangGraph skips the tasks that have finished, and runs the others from their start. A `ToolNode` can be given the
results that it already had. A call in any other unfinished node would be repeated.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from chat_scopes.backends.langgraph.checkpoints import Checkpoints, Dumped
from chat_scopes.backends.langgraph.interrupts import WaitingRow
from chat_scopes.backends.langgraph.structure import Structure, node_task_of, task_ids

INTERRUPTED = "This call has no result, because its turn ended early. It may or may not have taken effect."


@dataclass(frozen=True)
class SkippableCall:
    """A model's call that an unfinished `ToolNode` has started."""

    id: str
    task: str


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where a graph resumes: at the interrupts of the `waiting` rows, or else after its last finished task."""

    checkpoints: Dumped
    waiting: list[WaitingRow] = field(default_factory=list)
    calls: list[SkippableCall] = field(default_factory=list)
    seen: int | None = None  # How many of the root graph's messages have been shown and recorded.
    # The ids of rejected replies that are still among the graph's messages.
    rejected_ids: list[str] = field(default_factory=list)
    writing_in: str | None = None  # The namespace whose model is being asked.

    @classmethod
    def load(cls, data: dict[str, Any]) -> "Position":
        waiting = [WaitingRow(**row) for row in data["waiting"]]
        calls = [SkippableCall(call["id"], call["task"]) for call in data.get("calls", ())]
        return replace(cls(**data), waiting=waiting, calls=calls)


class GraphProgress:
    def __init__(self, checkpoints: Checkpoints, structure: Structure, resumed: Position | None) -> None:
        self.writing_in: str | None = None
        self._checkpoints, self._structure = checkpoints, structure
        self._has_work = resumed is not None
        self.finished: set[str] = set()
        self._skippable = {call.id: call for call in resumed.calls} if resumed else {}
        # For each call that resuming would repeat: the tasks that it runs in. Once one of them finishes, the call is
        # safe.
        self._repeatable: list[set[str]] = []

    @property
    def repeats_calls(self) -> bool:
        return bool(self._repeatable)

    def approved(self, row: WaitingRow) -> None:
        if row.call_id is None:  # The node itself is what the user has approved.
            self._repeatable.append(self._checkpoints.saver.tasks_by_interrupt.get(row.interrupt_id, set()))

    def call_started(self, task: str, call_id: str | None, *, is_resumable: bool) -> None:
        """`call_id` is the model's. A call is not `is_resumable` if the graph would resume before its task."""
        self._has_work, task = True, node_task_of(task)
        if not (call_id and self._structure.is_tool_node(task) and (is_resumable or self._structure.is_agent_loop)):
            self._repeatable.append(task_ids(task))
        elif not self._structure.is_agent_loop:
            self._skippable.setdefault(call_id, SkippableCall(call_id, task))

    def call_changed_state(self, call_id: str) -> None:
        """Mark a call that returned a `Command` as one that would repeat. Skipping it would lose its state update."""
        if call := self._skippable.pop(call_id, None):
            self._repeatable.append(task_ids(call.task))

    def task_finished(self, task_id: str) -> None:
        self._has_work = True
        self.finished.add(task_id)

    def graph_finished(self) -> None:
        self._repeatable = []

    def advance(self) -> Position | None:
        """Where the graph could resume now, or None if running it from the start would do the same."""
        if self._structure.is_agent_loop or not self._has_work:
            return None
        self._repeatable = [tasks for tasks in self._repeatable if not tasks & self.finished]
        return self.position()

    def position(self) -> Position:
        self._skippable = {
            key: call for key, call in self._skippable.items() if not task_ids(call.task) & self.finished
        }
        dumped = self._checkpoints.dump(self.finished)
        return Position(checkpoints=dumped, calls=[*self._skippable.values()], writing_in=self.writing_in)
