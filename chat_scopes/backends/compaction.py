"""Keeps a long conversation within the model's context, by summarising its older exchanges."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from chat_scopes.backends import side_requests
from chat_scopes.backends.base import Emit, PlainModel
from chat_scopes.backends.events import RequestDue, RequestEnded, RequestStarted, Summarised
from chat_scopes.conf import conf
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.files import Attachment
from chat_scopes.values.memory import Exchange, Memory, describe_call
from chat_scopes.values.text import shorten, split, tokens_in

logger = logging.getLogger("chat_scopes")

SUMMARY_PROMPT = (
    "Summarise the conversation below for the assistant who will carry it on. It may begin with a summary of what "
    "came before, and may break off. Keep the facts, names, numbers, decisions, tool results and open questions. "
    "Reply with the summary alone."
)
FULL = 0.7  # The share of the context at which compaction starts.
SMALLEST_CONTEXT = 1000
SMALLEST_STEP = 250


async def compact(
    memory: Memory, model: PlainModel | None, retell: Callable[[Exchange], str], emit: Emit, *, overflowed: bool = False
) -> Memory | None:
    """Summarise the older exchanges, if the branch is near the context's size or the provider said it is past it.

    Returns None if that was needed and failed. Nothing is replaced then.
    """
    settings = conf()
    size = tokens_in(memory.summary) + tokens_in(memory.prompt) + sum(exchange.tokens for exchange in memory.exchanges)
    size += sum(file.tokens for file in memory.files)
    count = sum(exchange.message_count for exchange in memory.exchanges)
    if not overflowed and size <= settings.CONTEXT_TOKENS * FULL and count <= settings.CONTEXT_MESSAGES:
        return memory
    # After an overflow the setting is known to be too high, so the refused size is the measure.
    context = max(min(size, settings.CONTEXT_TOKENS), SMALLEST_CONTEXT) if overflowed else settings.CONTEXT_TOKENS
    kept = _kept(memory, 0 if overflowed else context // 4, settings.CONTEXT_MESSAGES // 4)
    older = memory.exchanges[: len(memory.exchanges) - kept]
    if not older:
        return memory
    text = await asyncio.to_thread(lambda: "\n\n".join(map(retell, older)))
    if model:
        summary = await _summarise(model, memory.summary, text, context, emit)
    else:  # Nothing can summarise. An excerpt says where it was cut.
        summary = shorten(f"{memory.summary}\n\n{text}".strip(), context // 4)
    if not summary:
        return None
    await emit(Summarised(older[-1].answer_id, older[-1].position, summary))
    rest = memory.exchanges[len(older) :]
    files = (*memory.summarised_files, *(file for exchange in older for file in exchange.files))
    state = next((each.stored_state for each in reversed(older) if each.stored_state), memory.summarised_state)
    return replace(
        memory,
        summary=summary,
        summarised_through=older[-1].position,
        summarised_state=state,
        summarised_files=files,
        exchanges=rest,
    )


def retell_transcript(exchange: Exchange) -> str:
    """An exchange as text for the summariser, from what the transcript shows of it."""
    lines = [*map(retell_file, exchange.files), f"User: {exchange.prompt}"] if exchange.prompt else []
    for part in exchange.parts:
        if part["type"] == "text":
            lines.append(f"Assistant: {part['text']}")
        elif part["type"] == "tool":
            lines.append(describe_call(part))
    return "\n".join(lines)


def retell_file(file: Attachment) -> str:
    """The summariser is sent no image. What mattered in one is in the answers about it."""
    return file.marked(note="An image.") if file.is_image else file.as_text()


async def _summarise(model: PlainModel, summary: str, text: str, context: int, emit: Emit) -> str | None:
    """Fold all of the text into the summary, in steps that fit the context."""
    step = context // 2
    while text:
        piece, rest = split(text, step)
        prompt = "\n\n".join(filter(None, [SUMMARY_PROMPT, summary, piece]))
        await emit(RequestDue())
        # If the turn is stopped meanwhile, this estimate is charged.
        estimate = partial(TokenUsage, model=model.name, provider=model.provider, input_tokens=tokens_in(prompt))
        await emit(RequestStarted(estimate, tentative=True))
        asked = await side_requests.ask(model, "summary", prompt)
        await emit(RequestEnded(), asked.request)
        if asked.too_long and (step := tokens_in(piece) // 2) >= SMALLEST_STEP:
            continue
        if not asked.text:
            return None
        if tokens_in(asked.text) > context // 2:
            logger.warning("a summary took over half the context, and is not used")
            return None
        summary, text = asked.text, rest
    return summary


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
