"""Runs a graph's `ToolNode`s as a chat needs: each call in a task of its own, and at most once."""

from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.func import task
from langgraph.prebuilt import ToolNode
from langgraph.types import Interrupt

from chat_scopes.backends.langgraph.progress import INTERRUPTED, Position
from chat_scopes.backends.langgraph.structure import CALL_TASK, wrapping_tool_nodes
from chat_scopes.backends.tool_results import in_sentences


def adapted(graph: Any, position: Position | None, unmerged: list[BaseMessage]) -> Any:
    """A copy of the graph. Its unfinished `ToolNode`s do not run again what they had started at `position`."""
    results = _results_in(unmerged)
    started_in = {call.id: call.task for call in position.calls} if position else {}

    async def run_call(own: ToolNode, request: Any) -> list[Any]:
        """The call goes through the host's node, so that its middleware and its error handling come first."""
        call, node_task = request.tool_call, request.runtime.config["metadata"]["langgraph_checkpoint_ns"]
        if position and started_in.get(call["id"]) == node_task:
            if call["id"] in results:
                return [results[call["id"]]]
            if not position.waiting:
                return [ToolMessage(INTERRUPTED, tool_call_id=call["id"], name=call["name"], status="error")]
        sent = {"__type": "tool_call_with_context", "tool_call": call, "state": request.state}
        try:
            return _items_in(await own.ainvoke(sent, get_config()))
        except ValidationError as error:
            return [refusal(error, call["id"], call["name"])]
        except ParentCommand as handed:  # From a graph inside the tool. LangGraph would drop it at the call's task.
            return [replace(handed.args[0], graph=None)]

    def wrap(own: ToolNode) -> Runnable[Any, Any]:
        async def run_node(given: Any, config: RunnableConfig) -> Any:
            """A task's interrupts get their replies in order, so calls that shared one could take each other's."""
            is_alone, interrupts = _count_calls(given) == 1, list[Interrupt]()

            async def dispatch(request: Any, _execute: Any) -> Any:
                async def run() -> list[Any]:
                    return await run_call(own, request)

                try:
                    return await (run if is_alone else task(run, name=CALL_TASK))()  # type: ignore[call-overload]
                except GraphInterrupt as waiting:  # The other calls go on, and may wait too.
                    interrupts.extend(waiting.args[0])
                    return []

            node = ToolNode([], name=own.get_name(), handle_tool_errors=False, awrap_tool_call=dispatch)
            output = await node.ainvoke(given, config)
            if interrupts:
                raise GraphInterrupt(interrupts)
            return output

        return RunnableLambda(run_node, name=own.get_name())

    return wrapping_tool_nodes(graph, wrap)


def refusal(error: ValidationError, call_id: str, name: str | None = None) -> ToolMessage:
    """Django's `ValidationError` is written for people, so the model hears it and the turn goes on."""
    return ToolMessage(in_sentences(error), tool_call_id=call_id, name=name, status="error")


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


def _count_calls(given: Any) -> int:
    """A `ToolNode` is sent its calls, or else takes those of the state's last reply."""
    if isinstance(given, list) and isinstance(given[-1], dict):
        return len(given)
    if isinstance(given, dict) and "tool_call" in given and "__type" in given:
        return 1
    messages = given["messages"] if isinstance(given, dict) else getattr(given, "messages", given)
    return next((len(message.tool_calls) for message in reversed(messages) if isinstance(message, AIMessage)), 0)
