"""A graph's checkpointer for one turn. It is in memory, and what must outlast the turn is stored with the turn."""

from base64 import b64decode, b64encode
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel, EphemeralValue, UntrackedValue
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver


class Checkpoints:
    def __init__(self, graph: Any, thread_id: str) -> None:
        # A checkpointer of the host's would not follow branches. Only its serialiser is used.
        self._saver = InMemorySaver(serde=getattr(graph.checkpointer, "serde", None))
        self._thread_id = thread_id
        self.graph = graph.copy({"checkpointer": self._saver})
        self.config: RunnableConfig = {"configurable": {"thread_id": thread_id}}

    def dump_values(self, values: dict[str, Any]) -> str:
        """The keys of the graph's state that last, other than its messages."""
        lasting = {
            key: value
            for key, value in values.items()
            if key != "messages" and not isinstance(self.graph.channels[key], EphemeralValue | UntrackedValue)
        }
        return self._dump(lasting) if lasting else ""

    def seed(self, dumped_values: str) -> None:
        """Start from these values. They bypass the input schema and the reducers, as a checkpoint's do."""
        if dumped_values:
            values = {key: value for key, value in self._load(dumped_values).items() if key in self.graph.channels}
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = values
            checkpoint["channel_versions"] = dict.fromkeys(values, self._saver.get_next_version(None, None))
            self._put("", None, checkpoint, {"source": "update", "step": -1, "parents": {}})

    def dump(self) -> str:
        """All that an interrupted graph needs to resume, in any process."""
        saved = list(self._saver.list(self.config))  # In each namespace, the newest comes first.
        if not self._replays_writes():
            saved = list({_namespace(each): each for each in reversed(saved)}.values())
        return self._dump(
            [
                [_namespace(each), _parent_id(each), each.checkpoint, each.metadata, each.pending_writes]
                for each in reversed(saved)
            ]
        )

    def restore(self, dumped: str) -> None:
        for namespace, parent_id, checkpoint, metadata, pending_writes in self._load(dumped):
            config = self._put(namespace, parent_id, checkpoint, metadata)
            by_task: dict[str, list[tuple[str, Any]]] = {}
            for task_id, channel, value in pending_writes:
                by_task.setdefault(task_id, []).append((channel, value))
            for task_id, writes in by_task.items():
                self._saver.put_writes(config, writes, task_id)

    def _replays_writes(self) -> bool:
        """A `DeltaChannel` is rebuilt from older checkpoints. Other channels need only the latest."""
        graphs = [self.graph, *(graph for _name, graph in self.graph.get_subgraphs(recurse=True))]
        channels = (channel for graph in graphs for channel in getattr(graph, "channels", {}).values())
        return any(isinstance(channel, DeltaChannel) for channel in channels)

    def _put(self, namespace: str, parent_id: str | None, checkpoint: Any, metadata: Any) -> RunnableConfig:
        where = {"thread_id": self._thread_id, "checkpoint_ns": namespace, "checkpoint_id": parent_id}
        return self._saver.put({"configurable": where}, checkpoint, metadata, checkpoint["channel_versions"])

    def _dump(self, value: Any) -> str:
        kind, data = self._saver.serde.dumps_typed(value)
        return f"{kind}:{b64encode(data).decode()}"

    def _load(self, dumped: str) -> Any:
        kind, _, data = dumped.rpartition(":")
        return self._saver.serde.loads_typed((kind, b64decode(data)))


def _namespace(saved: CheckpointTuple) -> str:
    return str(saved.config["configurable"]["checkpoint_ns"])


def _parent_id(saved: CheckpointTuple) -> str | None:
    return saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
