"""Asks a plain model for a title or a summary. A failure is reported, not raised, since a turn can do without."""

import asyncio
import logging
from typing import Literal

from django.utils import timezone

from chat_scopes.backends.base import PlainModel
from chat_scopes.backends.events import SideRequest
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")


async def ask(
    model: PlainModel, type: Literal["title", "summary"], prompt: str, seconds: float | None = None
) -> tuple[str, SideRequest]:
    """Return the model's text, which is empty after a failure, and the record of the request."""
    started_at = timezone.now()
    try:
        async with asyncio.timeout(seconds):
            reply = await model.ask(prompt)
    except Exception as error:
        logger.warning("the %s request failed: %s", type, error.__class__.__name__)
        failure: Failure = "timeout" if isinstance(error, TimeoutError) else "error"
        return "", SideRequest(type=type, started_at=started_at, usage=TokenUsage(model=model.name), failure=failure)
    return storable(reply.text), SideRequest(type=type, started_at=started_at, usage=reply.usage)
