"""Adds HTML to the text parts of answers that have ended."""

from typing import Any

from chat_scopes.rendering import render
from chat_scopes.values.shapes import ChatMessage, Page


def needs_html(message: ChatMessage) -> bool:
    return message.role == "assistant" and message.status != "streaming"


def with_html(message: ChatMessage) -> ChatMessage:
    if not needs_html(message):
        return message
    parts = [_rendered(part) if part["type"] == "text" else part for part in message.parts]
    return message.model_copy(update={"parts": parts})


def page_with_html(page: Page[ChatMessage]) -> Page[ChatMessage]:
    return Page(results=[with_html(message) for message in page.results], next=page.next)


def _rendered(part: Any) -> Any:
    joined = {"joined": _rendered(part["joined"])} if "joined" in part else {}
    return {**part, **joined, "html": render(part["text"])}
