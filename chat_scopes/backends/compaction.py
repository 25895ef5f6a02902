"""Model requests beside the conversation: its title, and the summary that keeps it within the context."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from chat_scopes.conf import conf
from chat_scopes.models import Job, Turn
from chat_scopes.runtime.pools import persistently
from chat_scopes.runtime.recorder import Recorder
from chat_scopes.store import history as memory
from chat_scopes.store import jobs, locking
from chat_scopes.store.history import Exchange, Memory
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import ConversationTitle
from chat_scopes.values.text import as_text, shorten, storable, tokens_in

logger = logging.getLogger("chat_scopes")

TITLE_SECONDS = 60
SUMMARY_PROMPT = (
    "Summarise the conversation below for the assistant who will carry it on. Keep the facts, names, numbers, "
    "decisions, tool results and open questions. Reply with the summary alone."
)


@cache
def named_model(name: str) -> Any:
    from pydantic_ai.models import infer_model

    return infer_model(name)


async def ask(model: Any, prompt: str, job: Job) -> str:
    """One request with no tools and no instructions. It fills in the job."""
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest

    try:
        model = await asyncio.to_thread(named_model, model) if isinstance(model, str) else model
        job.name = model.model_name[:200]
        response = await model_request(model, [ModelRequest.user_text_prompt(prompt)])
    except Exception as error:
        logger.warning("the %s request failed: job_id=%s %s", job.type, job.uuid, type(error).__name__)
        jobs.close(job, "failed", "error")
        return ""
    job.input_tokens, job.output_tokens = response.usage.input_tokens, response.usage.output_tokens
    jobs.close(job, "done")
    return storable(response.text or "")


def opening_words(prompt: str) -> str:
    title = ConversationTitle.clean(prompt) or ""
    return title if len(title) <= 60 else f"{title[:59].rstrip()}…"


async def give_title(turn: Turn, model: Any, prompt: str) -> None:
    if model is None:
        return await persistently(_save_title, turn, opening_words(prompt), [])
    job = Job(type="title")
    try:
        async with asyncio.timeout(TITLE_SECONDS):
            raw = await ask(model, f"{ConversationTitle.PROMPT}\n\n{shorten(prompt, 500)}", job)
    except TimeoutError:
        raw = ""
        jobs.close(job, "failed", "timeout")
    title = ConversationTitle.clean(raw) if job.state == "done" else opening_words(prompt)
    return await persistently(_save_title, turn, title, [job])


def _save_title(turn: Turn, title: str | None, requests: list[Job]) -> None:
    with suppress(Refused), locking.changing(turn.conversation_id) as conversation:
        if Turn.objects.filter(pk=turn.pk).exists():
            jobs.save(turn, requests)
            conversation.title = conversation.title or title or ""
            return
    jobs.charge_if_gone(turn, requests)


async def compact(held: Memory, model: Any, recorder: Recorder, *, overflowed: bool = False) -> Memory:
    """Summarise the older exchanges, if the branch is near the context's size or the provider said it is past it."""
    settings = conf()
    size = tokens_in(held.summary) + tokens_in(held.prompt) + sum(exchange.tokens for exchange in held.exchanges)
    count = sum(exchange.messages for exchange in held.exchanges)
    if not overflowed and size <= settings.CONTEXT_TOKENS * 0.7 and count <= settings.CONTEXT_MESSAGES:
        return held
    # After an overflow the setting is known to be too high, so the refused size is the measure.
    context = max(min(size, settings.CONTEXT_TOKENS), 1000) if overflowed else settings.CONTEXT_TOKENS
    kept = _kept(held, 0 if overflowed else context // 4, settings.CONTEXT_MESSAGES // 4)
    older = held.exchanges[: len(held.exchanges) - kept]
    if not older:
        return held
    summary = held.summary
    for chunk in _chunks(older, context // 2):
        text, answer = f"{summary}\n\n{chunk}".strip(), ""
        if model:
            job = Job(type="summary")
            answer = await ask(model, f"{SUMMARY_PROMPT}\n\n{text}", job)
            recorder.add(job)
            # A summary is stored for good, so an excerpt stands in only when the turn cannot go on without it.
            if not answer.strip() and not overflowed:
                return held
        summary = shorten(answer.strip() or text, context // 8)
    await persistently(memory.save_summary, recorder.turn, older[-1].answer_id, summary)
    return replace(held, summary=summary, exchanges=held.exchanges[len(older) :])


def _kept(held: Memory, tokens: int, messages: int) -> int:
    """How many of the last exchanges stay whole. The first has a prompt, so no call is parted from its result."""
    kept, must_keep = 0, not held.prompt
    for count, exchange in enumerate(reversed(held.exchanges), 1):
        tokens, messages = tokens - exchange.tokens, messages - exchange.messages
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
