"""Asks a plain model for a title or a summary. A failure is reported, not raised, since a turn can do without."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Literal

from django.utils import timezone

from chat_scopes.backends.base import PlainModel, PromptTooLong
from chat_scopes.backends.events import SideRequest
from chat_scopes.backends.inline_reasoning import opens_tag, without_reasoning
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")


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
