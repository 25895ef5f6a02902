"""Makes a toolset of the tools that the package gives an agent."""

from typing import Any

from pydantic_ai import ApprovalRequired, FunctionToolset, RunContext, Tool, ToolFailed

from chat_scopes.backends.base import GivenTools
from chat_scopes.conf import conf
from chat_scopes.values.context import CHANGE_TOOL, ApprovalRequest, ToolCall, TurnContext


async def as_toolset(tools: GivenTools, context: TurnContext) -> FunctionToolset[Any]:
    made = [_tool(tools, context, **definition) for definition in tools.definitions]
    return FunctionToolset(made, instructions=await tools.instructions(context) or None)


def _tool(tools: GivenTools, context: TurnContext, name: str, description: str, parameters: Any) -> Tool[Any]:
    async def run(ctx: RunContext[Any], /, **arguments: Any) -> Any:
        outcome = await tools.run(context, ToolCall(id=ctx.tool_call_id or "", name=name, input=arguments))
        if isinstance(outcome, ApprovalRequest):
            raise ApprovalRequired(outcome.metadata)
        if outcome.failed:
            raise ToolFailed(outcome.output)
        return outcome.output

    # Arguments that are not JSON count as retries. Only the turn's own limits are to end a run of mistakes.
    retries = conf().MAX_TOOL_CALLS
    return Tool.from_schema(
        run, name, description, parameters, takes_ctx=True, sequential=name == CHANGE_TOOL, max_retries=retries
    )
