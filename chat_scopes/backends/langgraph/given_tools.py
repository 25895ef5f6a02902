"""Makes LangChain tools of the tools that the package gives an agent."""

from typing import Any, cast

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.runtime import get_runtime

from chat_scopes.backends.base import GivenTools
from chat_scopes.backends.langgraph.interrupts import ask_approval
from chat_scopes.values.context import ApprovalRequest, ToolCall, TurnContext


def as_langchain_tools(tools: GivenTools) -> list[BaseTool]:
    return [_tool(tools, **definition) for definition in tools.definitions]


def _tool(tools: GivenTools, name: str, description: str, parameters: dict[str, Any]) -> BaseTool:
    async def run(**arguments: Any) -> Any:
        context = cast(TurnContext, get_runtime().context)
        outcome = await tools.run(context, ToolCall(id="", name=name, input=arguments))
        # LangGraph runs an approved call again from its start, which then gives a result. So an approval that
        # is returned here belongs to another call of the same node, and this call has yet to ask.
        while isinstance(outcome, ApprovalRequest):
            if not (verdict := ask_approval(outcome.metadata)).approved:
                return f"The user did not approve this, so nothing was changed. {verdict.reason}".strip()
        if outcome.failed:
            raise ToolException(outcome.output)
        return outcome.output

    return StructuredTool(
        name=name, description=description, args_schema=parameters, coroutine=run, handle_tool_error=True
    )
