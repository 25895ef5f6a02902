"""Keeps a long conversation within the model's context, by summarising its older exchanges."""

from dataclasses import replace

from chat_scopes.backends import side_requests
from chat_scopes.backends.base import Emit, PlainModel
from chat_scopes.backends.events import Summarised
from chat_scopes.conf import conf
from chat_scopes.values.memory import Exchange, Memory
from chat_scopes.values.text import as_text, shorten, tokens_in

SUMMARY_PROMPT = (
    "Summarise the conversation below for the assistant who will carry it on. Keep the facts, names, numbers, "
    "decisions, tool results and open questions. Reply with the summary alone."
)


async def compact(memory: Memory, model: PlainModel | None, emit: Emit, *, overflowed: bool = False) -> Memory:
    """Summarise the older exchanges, if the branch is near the context's size or the provider said it is past it."""
    settings = conf()
    size = tokens_in(memory.summary) + tokens_in(memory.prompt) + sum(exchange.tokens for exchange in memory.exchanges)
    count = sum(exchange.message_count for exchange in memory.exchanges)
    if not overflowed and size <= settings.CONTEXT_TOKENS * 0.7 and count <= settings.CONTEXT_MESSAGES:
        return memory
    # After an overflow the setting is known to be too high, so the refused size is the measure.
    context = max(min(size, settings.CONTEXT_TOKENS), 1000) if overflowed else settings.CONTEXT_TOKENS
    kept = _kept(memory, 0 if overflowed else context // 4, settings.CONTEXT_MESSAGES // 4)
    older = memory.exchanges[: len(memory.exchanges) - kept]
    if not older:
        return memory
    summary = memory.summary
    for chunk in _chunks(older, context // 2):
        text, answer = f"{summary}\n\n{chunk}".strip(), ""
        if model:
            answer, request = await side_requests.ask(model, "summary", f"{SUMMARY_PROMPT}\n\n{text}")
            await emit(request)
            # A summary is stored for good, so an excerpt stands in only when the turn cannot go on without it.
            if not answer.strip() and not overflowed:
                return memory
        summary = shorten(answer.strip() or text, context // 8)
    await emit(Summarised(older[-1].answer_id, summary))
    return replace(memory, summary=summary, exchanges=memory.exchanges[len(older) :])


def _kept(memory: Memory, tokens: int, messages: int) -> int:
    """How many of the last exchanges stay whole. They start at a prompt, so no call is separated from its result."""
    kept, must_keep = 0, not memory.prompt
    for count, exchange in enumerate(reversed(memory.exchanges), 1):
        tokens, messages = tokens - exchange.tokens, messages - exchange.message_count
        if (tokens < 0 or messages < 0) and not must_keep:
            break
        if exchange.prompt:
            kept, must_keep = count, False
    return kept


def _chunks(exchanges: list[Exchange], tokens: int) -> list[str]:
    chunks: list[list[str]] = [[]]
    room = tokens
    for exchange in exchanges:
        lines = [f"User: {exchange.prompt}"] if exchange.prompt else []
        for part in exchange.parts:
            if part["type"] == "text":
                lines.append(f"Assistant: {part['text']}")
            elif part["type"] == "tool":
                lines.append(
                    f"Tool {part['name']}({as_text(part['input'])}) {part['state']}: {as_text(part['output'])}"
                )
        text = shorten("\n".join(lines), tokens)
        if chunks[-1] and tokens_in(text) > room:
            chunks.append([])
            room = tokens
        chunks[-1].append(text)
        room -= tokens_in(text)
    return ["\n\n".join(chunk) for chunk in chunks]
