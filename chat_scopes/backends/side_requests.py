"""Asks a plain model for a title or a summary. A failure is reported, not raised, since a turn can do without."""

import asyncio
import logging
import re
from dataclasses import dataclass
from typing import Literal
from unicodedata import east_asian_width

from django.utils import timezone

from chat_scopes.backends.base import PlainModel, PromptTooLong
from chat_scopes.backends.events import SideRequest
from chat_scopes.backends.inline_reasoning import opens_tag, without_reasoning
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure
from chat_scopes.values.text import shorten, storable
from chat_scopes.values.titles import ConversationTitle, opening_words

logger = logging.getLogger("chat_scopes")
TITLE_SECONDS = 60
PROMPT_TOKENS = 500
# The model is asked for eight words, and may go a little over. A Chinese or Japanese character is two columns wide.
MAX_WORDS = 12
MAX_COLUMNS = 90
# A lead-in that ends in a colon, or a second sentence. "Dr. Who" and "vs. Python" are neither.
_PROSE = re.compile(r"[:：]$|\w{4}[.!?] +\S|[。！？].")


@dataclass(frozen=True)
class Asked:
    request: SideRequest
    text: str = ""  # Empty unless the model finished its reply.
    too_long: bool = False


async def ask(model: PlainModel, type: Literal["title", "summary"], prompt: str, seconds: float | None = None) -> Asked:
    started_at = timezone.now()
    try:
        async with asyncio.timeout(seconds):
            reply = await model.ask(prompt)
    except Exception as error:
        logger.warning("the %s request failed: %s", type, error.__class__.__name__)
        failure: Failure = "timeout" if isinstance(error, TimeoutError) else "error"
        request = SideRequest(type=type, started_at=started_at, usage=TokenUsage(model=model.name), failure=failure)
        return Asked(request, too_long=isinstance(error, PromptTooLong))
    if not reply.whole:
        logger.warning("the reply to the %s request was cut short, and is not used", type)
        return Asked(SideRequest(type=type, started_at=started_at, usage=reply.usage, failure="error"))
    text = without_reasoning(storable(reply.text), opens_tag(reply.usage.model)).strip()
    return Asked(SideRequest(type=type, started_at=started_at, usage=reply.usage), text)


async def make_title(model: PlainModel | None, prompt: str) -> tuple[str | None, SideRequest | None]:
    """Name a conversation after its first prompt. Without a usable reply, the prompt's opening words are the title."""
    if model is None:
        return opening_words(prompt), None
    question = f"{ConversationTitle.PROMPT}\n\n{shorten(prompt, PROMPT_TOKENS)}"
    asked = await ask(model, "title", question, TITLE_SECONDS)
    title = ConversationTitle.clean(asked.text)
    if asked.request.failure or (title and not _looks_like_title(title)):
        return opening_words(prompt), asked.request
    return title, asked.request


def _looks_like_title(text: str) -> bool:
    columns = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    return len(text.split()) <= MAX_WORDS and columns <= MAX_COLUMNS and not _PROSE.search(text)
