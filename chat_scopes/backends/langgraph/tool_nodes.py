"""Runs a graph's `ToolNode`s as a chat needs: which calls run, in what order, and which errors the model hears."""

from typing import Any

from django.core.exceptions import ValidationError
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from chat_scopes.backends.langgraph.progress import INTERRUPTED, Position
from chat_scopes.backends.langgraph.structure import wrapping_tool_nodes
from chat_scopes.values.form_errors import in_sentences
from chat_scopes.values.result_tables import CHANGE_TOOL


def adapted(graph: Any, position: Position | None, unmerged: list[BaseMessage]) -> Any:
    """A copy of the graph. Its unfinished `ToolNode`s do not run again what they had started at `position`."""
    results, earlier = _results_in(unmerged), position.calls if position else []

    def wrap(own: ToolNode) -> Runnable[Any, Any]:
        node = _telling_validation_errors(own)

        async def run(given: Any, config: RunnableConfig) -> Any:
            task, calls = config["metadata"]["langgraph_checkpoint_ns"], _calls_in(given)
            started = [call for call in earlier if call.task == task]
            finished = {call.id: results[call.id] for call in started if call.id in results}
            if started and position and not position.waiting:
                return {"messages": [finished.get(call["id"]) or _no_result(call) for call in calls]}
            rounds = _in_rounds([call for call in calls if call["id"] not in finished])
            if not finished and len(rounds) <= 1:
                return await node.ainvoke(given, config)
            # A task's interrupts get their replies in order, so those of the finished calls must be used up.
            for _ in range(sum(call.replies for call in started if call.id in finished)):
                interrupt(None)
            outputs = [*finished.values()]
            for some in rounds:
                outputs += _items_in(await node.ainvoke(some, config))
            if all(isinstance(each, ToolMessage) for each in outputs):
                return {"messages": outputs}
            return [{"messages": [each]} if isinstance(each, ToolMessage) else each for each in outputs]

        return RunnableLambda(run, name=node.name) if earlier or CHANGE_TOOL in own.tools_by_name else node

    return wrapping_tool_nodes(graph, wrap)


def refusal(error: ValidationError, call_id: str, name: str | None = None) -> ToolMessage:
    """Django's `ValidationError` is written for people, so the model hears it and the turn goes on."""
    return ToolMessage(in_sentences(error), tool_call_id=call_id, name=name, status="error")


def _telling_validation_errors(own: ToolNode) -> ToolNode:
    """Each call goes through the host's node, so that its middleware and its error handling come first."""

    async def run(request: Any, _execute: Any) -> Any:
        call = request.tool_call
        sent = {"__type": "tool_call_with_context", "tool_call": call, "state": request.state}
        try:
            return _items_in(await own.ainvoke(sent, request.runtime.config))
        except ValidationError as error:
            return refusal(error, call["id"], call["name"])

    return ToolNode([], name=own.get_name(), handle_tool_errors=False, awrap_tool_call=run)


def _in_rounds(calls: list[Any]) -> list[list[Any]]:
    """A node can wait for only one approval at a time, so each `change_data` runs alone, after the other calls."""
    others = [call for call in calls if call["name"] != CHANGE_TOOL]
    return [*filter(None, [others]), *([call] for call in calls if call["name"] == CHANGE_TOOL)]


def _items_in(output: Any) -> list[Any]:
    """The messages and commands that a `ToolNode` has returned."""
    updates = output if isinstance(output, list) else [output]
    return [item for each in updates for item in (each["messages"] if isinstance(each, dict) else [each])]


def _results_in(messages: list[BaseMessage]) -> dict[Any, ToolMessage]:
    """Tool results by call id. Providers reuse ids, so a new call discards the earlier result with its id."""
    results: dict[Any, ToolMessage] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            results[message.tool_call_id] = message
        elif isinstance(message, AIMessage):
            for call in message.tool_calls:
                results.pop(call["id"], None)
    return results


def _calls_in(given: Any) -> list[Any]:
    """A `ToolNode` is sent its calls, or else takes those of the state's last reply."""
    if isinstance(given, list) and isinstance(given[-1], dict):
        return given
    if isinstance(given, dict) and "tool_call" in given and "__type" in given:
        return [given["tool_call"]]
    messages = given["messages"] if isinstance(given, dict) else getattr(given, "messages", given)
    return next(message.tool_calls for message in reversed(messages) if isinstance(message, AIMessage))


def _no_result(call: dict[str, Any]) -> ToolMessage:
    return ToolMessage(INTERRUPTED, tool_call_id=call["id"], name=call["name"], status="error")
