"""Lets a graph that has already acted go on with less, after its provider has refused a request for its size."""

from dataclasses import replace

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends import compaction, provider_errors
from chat_scopes.backends.base import Emit, Failed, PlainModel
from chat_scopes.backends.events import ResultShortened
from chat_scopes.backends.langgraph import state
from chat_scopes.backends.langgraph.checkpoints import Rewrite
from chat_scopes.values import context_window
from chat_scopes.values.memory import Memory
from chat_scopes.values.text import shorten, tokens_in

SMALLEST_RESULT_TOKENS = 200
FILES_LEFT_OUT = "[The files in this result are left out, because they do not fit the context.]"


async def fitting(
    messages: list[BaseMessage], memory: Memory, refusal: Failed, summary_model: PlainModel | None, emit: Emit
) -> Rewrite | None:
    """A function that summarises earlier turns and cuts this turn's tool results. None if neither helps."""
    window = context_window.current()
    own = _since_prompt(messages) or messages
    window.narrow(provider_errors.sizes_in(refusal.cause), count_tokens_approximately(messages))
    results = [message for message in own if isinstance(message, ToolMessage)]
    room = min(count_tokens_approximately(own), window.tokens) // 8
    share = max(room // max(len(results), 1), SMALLEST_RESULT_TOKENS)
    cut_ids = [result.tool_call_id for result in results if _shortened(result, share) is not result]
    less = await compaction.compact(memory, summary_model, state.retell, emit, overflowed=True)
    if not cut_ids and len(less.exchanges) == len(memory.exchanges):
        return None
    await emit(*map(ResultShortened, cut_ids))
    earlier = state.history(replace(less, exchanges=[]))

    def rewrite(listed: list[BaseMessage]) -> list[BaseMessage]:
        since = _since_prompt(listed)
        return [_shortened(message, share) for message in ([*earlier, *since] if since else listed)]

    return rewrite


def _since_prompt(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Empty if the graph has not kept the prompt, as in a subgraph with an input of its own."""
    places = [place for place, message in enumerate(messages) if (message.id or "").startswith(state.PROMPT_ID)]
    return messages[places[-1] :] if places else []


def _shortened(message: BaseMessage, tokens: int) -> BaseMessage:
    """The same object, unless it is a tool's result that does not fit."""
    if not isinstance(message, ToolMessage):
        return message
    has_files = any(block["type"] != "text" for block in message.content_blocks)
    if not has_files and tokens_in(message.text) <= tokens:
        return message
    text = "\n".join(filter(None, [shorten(str(message.text), tokens), FILES_LEFT_OUT if has_files else ""]))
    return message.model_copy(update={"content": text})
