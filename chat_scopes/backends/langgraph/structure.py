"""What a compiled graph's nodes tell of how it can be resumed, and of whether it checks its model's text.

LangGraph names a task, one run of a node, by its path, such as `inner:<id>|tools:<id>`. What comes before the last `|`
is the namespace of the graph that the node belongs to. The root graph's namespace is empty.
"""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

# LangChain's own middleware that rejects no text after the model. `PIIMiddleware` hides the stream by itself.
NOT_GUARDS = ("HumanInTheLoop", "ModelCallLimit", "ToolCallLimit", "TodoList", "ShellTool", "PIIMiddleware")
CALL_TASK = "chat_scopes_call"  # The name of the task in which a `ToolNode` runs one of several calls.


def namespace_of(task: str) -> str:
    return task.rpartition("|")[0]


def node_task_of(task: str) -> str:
    """For a `CALL_TASK`, the task of its `ToolNode`."""
    return namespace_of(task) if _names(task)[-1:] == [CALL_TASK] else task


def is_within(path: str, namespace: str) -> bool:
    return not namespace or f"{path}|".startswith(f"{namespace}|")


def task_ids(path: str) -> set[str]:
    """The ids of a task and of the tasks that it runs in."""
    return {step.partition(":")[2] for step in path.split("|") if ":" in step}


class Structure:
    def __init__(self, graph: Any) -> None:
        self.graphs: dict[str, Any] = {"": graph, **dict(graph.get_subgraphs(recurse=True))}
        # A model that sees all of its calls and results needs nothing else to go on, so this needs no checkpoints.
        self.is_agent_loop = _is_agent(graph) and not any(name.endswith(".before_agent") for name in graph.nodes)

    def is_agents_model(self, task: str) -> bool:
        """Whether this task is the model node of a graph from `create_agent`."""
        return _names(task)[-1:] == ["model"] and _is_agent(self._graph_at(namespace_of(task)))

    def is_guarded(self, namespace: str) -> bool:
        """Whether this graph has middleware that may reject a reply once it is whole."""
        hooks = (name.rpartition(".") for name in getattr(self._graph_at(namespace), "nodes", ()))
        return any(hook in ("after_model", "after_agent") and not by.startswith(NOT_GUARDS) for by, _, hook in hooks)

    def asks_before(self, tool: str) -> bool:
        """Whether a `HumanInTheLoopMiddleware` lists this tool. Its nodes' functions are its own methods."""
        nodes = (node for graph in self.graphs.values() for node in graph.nodes.values())
        owners = (getattr(getattr(node.bound, "func", None), "__self__", None) for node in nodes)
        return any(tool in getattr(owner, "interrupt_on", ()) for owner in owners)

    def is_tool_node(self, task: str) -> bool:
        """Whether `wrapping_tool_nodes` reaches this task's node."""
        found = self.graphs[""]
        for name in _names(task):
            if not isinstance(found, Pregel) or found.checkpointer is False or name not in found.nodes:
                return False
            found = found.nodes[name].bound
        return _is_tool_node(found)

    def _graph_at(self, namespace: str) -> Any:
        return self.graphs.get("|".join(_names(namespace)))


def wrapping_tool_nodes(graph: Any, wrap: Callable[[ToolNode], Runnable[Any, Any]]) -> Any:
    """A copy of the graph, and of the subgraphs that are its nodes."""
    nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if isinstance(node.bound, Pregel):
            nodes[name] = node.copy({"bound": wrapping_tool_nodes(node.bound, wrap)})
        elif _is_tool_node(node.bound):
            nodes[name] = node.copy({"bound": wrap(node.bound)})
    config = graph.config
    if config and (limit := config.get("max_concurrency")):
        # A node holds one of these slots while it waits for its `CALL_TASK`s, which need another.
        config = config | {"max_concurrency": max(limit, _most_tool_nodes(graph) + 1)}
    return graph.copy({"nodes": nodes, "config": config})


def _most_tool_nodes(graph: Any) -> int:
    """In this graph or a subgraph, which has slots of its own. An agent's node does not count: it gets single calls."""
    nodes = [node.bound for node in graph.nodes.values()]
    own = 0 if _is_agent(graph) else sum(map(_is_tool_node, nodes))
    return max([own, *(_most_tool_nodes(node) for node in nodes if isinstance(node, Pregel))])


def _names(path: str) -> list[str]:
    return [step.partition(":")[0] for step in path.split("|") if ":" in step]


def _is_agent(graph: Any) -> bool:
    metadata = (getattr(graph, "config", None) or {}).get("metadata", {})
    return bool(metadata.get("ls_integration") == "langchain_create_agent")


def _is_tool_node(node: Any) -> bool:
    """Whether this is a `ToolNode` that works on the state's "messages".

    LangGraph has no public name for that key. If the private one goes, we take the safe side: resuming an unfinished
    node counts as repeating its calls.
    """
    return isinstance(node, ToolNode) and getattr(node, "_messages_key", None) == "messages"
