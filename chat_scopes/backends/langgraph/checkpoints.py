"""A graph's checkpointer for one turn. It is in memory, and what must outlast the turn is stored with the turn."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel, EphemeralValue, UntrackedValue
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from langgraph.constants import START

from chat_scopes.backends.langgraph.structure import Structure, task_ids

# A serialised value. A list is its type, then its bytes in pieces, with each long run of base64 as a file's block.
# The runtime moves such blocks to the file storage, where each is kept once however many checkpoints hold it.
Dumped = str | list[Any]
BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]{200,}")
SHORTEST_FILE = 64_000
NO_TASK = str(UUID(int=0))  # LangGraph applies the writes of this task as it resumes.

Rewrite = Callable[[list[BaseMessage]], list[BaseMessage]]


class CannotResume(ValueError):
    """The graph cannot go on from what was stored."""


class Checkpoints:
    def __init__(self, graph: Any, structure: Structure, thread_id: str) -> None:
        channels = (each for inner in structure.graphs.values() for each in getattr(inner, "channels", {}).values())
        # A checkpointer of the host's would not follow branches. Only its serialiser is used.
        self.saver = _Saver(serde=getattr(graph.checkpointer, "serde", None))
        self.saver.keeps_older = any(isinstance(channel, DeltaChannel) for channel in channels)
        self.graph = graph.copy({"checkpointer": self.saver})
        self.config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
        self._thread_id = thread_id

    def dump_values(self, values: dict[str, Any]) -> Dumped:
        """Serialise the graph's state, without its messages and its temporary channels."""
        lasting = {
            key: value
            for key, value in values.items()
            if key != "messages" and not isinstance(self.graph.channels[key], EphemeralValue | UntrackedValue)
        }
        return self._dump(lasting) if lasting else ""

    def seed(self, dumped_values: Dumped) -> None:
        """Start from these values. They bypass the input schema and the reducers, as a checkpoint's do."""
        if dumped_values:
            values = {key: value for key, value in self._load(dumped_values).items() if key in self.graph.channels}
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = values
            checkpoint["channel_versions"] = dict.fromkeys(values, self.saver.get_next_version(None, None))
            self._put("", None, checkpoint, {"source": "update", "step": -1, "parents": {}})

    def dump(self, finished: set[str]) -> Dumped:
        """All that the graph needs to resume, in any process. The subgraphs of `finished` tasks are not needed."""
        rows = []
        for thread_id, namespace in list(self.saver.namespaces):
            if thread_id == self._thread_id and not task_ids(namespace) & finished:
                config: RunnableConfig = {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace}}
                saved = list(self.saver.list(config, limit=None if self.saver.keeps_older else 1))
                rows += [self._row(namespace, each) for each in reversed(saved)]
        return self._dump(rows)

    def restore(self, dumped: Dumped, added: dict[str, list[BaseMessage]], rewrite: Rewrite | None) -> None:
        """`added` are further messages for some namespaces. `rewrite` changes the messages of all of them."""
        rows = self._load(dumped)
        latest = {namespace: checkpoint for namespace, _parent_id, checkpoint, *_rest in rows}
        self._check_nodes(latest[""])
        for namespace, parent_id, checkpoint, metadata, pending_writes in rows:
            values = checkpoint["channel_values"]
            if rewrite and isinstance(values.get("messages"), list):
                values["messages"] = rewrite(convert_to_messages(values["messages"]))
            if namespace in added and checkpoint is latest[namespace] and "messages" in checkpoint["channel_versions"]:
                pending_writes.append((NO_TASK, "messages", added[namespace]))
            config = self._put(namespace, parent_id, checkpoint, metadata)
            by_task: dict[str, list[tuple[str, Any]]] = {}
            for task_id, channel, value in pending_writes:
                by_task.setdefault(task_id, []).append((channel, value))
            for task_id, writes in by_task.items():
                self.saver.put_writes(config, writes, task_id)

    def _check_nodes(self, checkpoint: Any) -> None:
        """After a deploy, LangGraph would skip a node that is gone, and the answer would look finished."""
        due = {key.removeprefix("branch:to:") for key in checkpoint["channel_values"] if key.startswith("branch:to:")}
        if gone := due - self.graph.nodes.keys():
            raise CannotResume(f"The graph cannot resume, because it no longer has these nodes: {sorted(gone)}")

    def _row(self, namespace: str, saved: CheckpointTuple) -> list[Any]:
        """One checkpoint as it is stored, without the writes of failed tasks.

        If a task's outgoing edge raised, its writes would make LangGraph treat the task as finished.
        """
        writes = saved.pending_writes or []
        failed = {task_id for task_id, channel, _value in writes if channel == ERROR}
        writes = [write for write in writes if write[0] not in failed or write[1] in (INTERRUPT, RESUME)]
        values = saved.checkpoint["channel_values"]
        for key, value in values.items():
            if hasattr(value, "transcript_id"):  # A `TranscriptChannel` holds only a pointer into the saver.
                entries = self.saver.get_transcript(config=saved.config, ref=value).entries
                values[key] = [entry.value for entry in entries]
        parent_id = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
        return [namespace, parent_id, saved.checkpoint, saved.metadata, writes]

    def _put(self, namespace: str, parent_id: str | None, checkpoint: Any, metadata: Any) -> RunnableConfig:
        where = {"thread_id": self._thread_id, "checkpoint_ns": namespace, "checkpoint_id": parent_id}
        return self.saver.put({"configurable": where}, checkpoint, metadata, checkpoint["channel_versions"])

    def _dump(self, value: Any) -> Dumped:
        kind, data = self.saver.serde.dumps_typed(value)
        pieces: list[Any] = []
        end = 0
        for run in BASE64_RUN.finditer(data) if len(data) > SHORTEST_FILE else ():
            if run.end() - run.start() > SHORTEST_FILE:
                pieces += [b64encode(data[end : run.start()]).decode(), {"type": "file", "base64": run[0].decode()}]
                end = run.end()
        rest = b64encode(data[end:]).decode()
        return [kind, *pieces, rest] if pieces else f"{kind}:{rest}"

    def _load(self, dumped: Dumped) -> Any:
        if not is_whole(dumped):
            raise CannotResume("The graph cannot resume, because a part of its state is missing from the storage.")
        kind, *pieces = dumped.rsplit(":", 1) if isinstance(dumped, str) else dumped
        data = b"".join(b64decode(each) if isinstance(each, str) else each["base64"].encode() for each in pieces)
        return self.saver.serde.loads_typed((kind, data))


def is_whole(dumped: Dumped) -> bool:
    """False if the file storage has lost a piece, which the runtime replaces with an empty string or a note."""
    pieces = [dumped] if isinstance(dumped, str) else dumped
    return all(piece and (isinstance(piece, str) or "base64" in piece) for piece in pieces)


class _Saver(InMemorySaver):
    """Reports each task that finishes, and forgets values that have been replaced."""

    keeps_older = False  # A `DeltaChannel` is rebuilt from older checkpoints. Other channels need only the latest.

    def __init__(self, *, serde: Any) -> None:
        super().__init__(serde=serde)
        self.on_finished: Callable[[str], None] | None = None
        # For each thread and namespace, the latest version of each channel.
        self.namespaces: dict[tuple[str, str], dict[str, Any]] = {}
        self.tasks_by_interrupt: dict[str, set[str]] = {}

    def put(self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any) -> RunnableConfig:
        saved = super().put(config, checkpoint, metadata, new_versions)
        where = config["configurable"]["thread_id"], config["configurable"]["checkpoint_ns"]
        versions = self.namespaces.setdefault(where, {})
        for channel, version in new_versions.items():
            if not self.keeps_older and versions.get(channel, version) != version:
                self.blobs.pop((*where, channel, versions[channel]), None)
            versions[channel] = version
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        super().put_writes(config, writes, task_id, task_path)
        written = dict(writes)
        for interrupt in written.get(INTERRUPT, ()):
            self.tasks_by_interrupt.setdefault(interrupt.id, set()).add(task_id)
        has_finished = ERROR not in written and written.keys() - {INTERRUPT, RESUME}
        if self.on_finished and has_finished and task_path and START not in task_path:
            self.on_finished(task_id)
