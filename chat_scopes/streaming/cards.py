"""Adds labels and cards to the tool calls in one reader's events."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from django.utils import translation

from chat_scopes.rendering.cards import Tools, calls_any, page_with_cards, with_card, with_cards
from chat_scopes.streaming import events
from chat_scopes.streaming.events import Event


@dataclass(frozen=True)
class Cards:
    tools: Tools
    # Runs a function on a thread. A template is the host's code, and may use the database.
    in_service: Callable[..., Awaitable[Any]]

    async def add_to(self, event: Event) -> Event:
        """A copy of the event with its cards, in the active language. Other readers may share the original."""
        match event:
            case events.PartSet() if calls_any([event.part], self.tools):
                return replace(event, part=await self._render(with_card, event.part))
            case events.MessageSet() | events.AnswerStored() if calls_any(event.message.parts, self.tools):
                return replace(event, message=await self._render(with_cards, event.message))
            case events.Replay() if any(calls_any(message.parts, self.tools) for message in event.page.results):
                return replace(event, page=await self._render(page_with_cards, event.page))
        return event

    async def _render(self, add_cards: Callable[[Any, Tools], Any], value: Any) -> Any:
        in_language = translation.override(translation.get_language())
        return await self.in_service(in_language(add_cards), value, self.tools)
