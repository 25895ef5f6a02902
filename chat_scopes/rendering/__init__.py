"""Turns Markdown into safe HTML: `render` for a whole text, `LiveText` for one that is still streaming.

docs/rendering.md describes the dialect and the limits.
`render` and `LiveText` both feed a `Document`, which parses a `Window` of source at a time.
The package also draws tool cards and charts, and writes CSV.
"""

import html
import logging
import re
from typing import Any

from ..conf import conf
from ..values.shapes import ChatMessage, Page
from ..values.tracebacks import for_log
from . import cache
from .allowed_html import normalise, plain
from .document import MAX_FORMATTED, Document
from .links import INTERNAL, safe_url
from .live import LiveText
from .steps import run_to_end

__all__ = ["LiveText", "needs_html", "page_with_html", "render", "safe_url", "with_html"]

logger = logging.getLogger(__name__)

# This can only match a real link, because "<" in text is escaped.
_INTERNAL_LINK = re.compile(f'<a href="(?={INTERNAL.pattern}")')


def render(text: str, base: str = "") -> str:
    """Return safe HTML. `base` is the URL where the app is mounted; it goes before links to conversations and tasks."""
    settings = conf()
    variant = (
        settings.RENDERER,
        settings.MAX_HIGHLIGHT_CHARACTERS,
        tuple(settings.LINK_PREFIXES),
        *settings.MARKDOWN_EXTENSIONS,
    )
    if (result := cache.texts.get(text, variant)) is None:
        source = normalise(text)
        try:
            result = _python_markdown(source) if settings.RENDERER == "python-markdown" else _commonmark(source)
        except Exception as error:
            logger.error("Rendering failed; the text is shown as it was written.\n%s", for_log(error))
            return plain(source)
        cache.texts.put(text, variant, result)
    return _INTERNAL_LINK.sub(lambda link: link[0] + html.escape(base.rstrip("/")), result) if base else result


def needs_html(message: ChatMessage) -> bool:
    return message.role == "assistant" and message.status != "streaming"


def with_html(message: ChatMessage) -> ChatMessage:
    """Add HTML to the text parts of an answer that has ended. Other messages are returned as they are."""
    if not needs_html(message):
        return message
    parts = [_rendered(part) if part["type"] == "text" else part for part in message.parts]
    return message.model_copy(update={"parts": parts})


def page_with_html(page: Page[ChatMessage]) -> Page[ChatMessage]:
    return Page(results=[with_html(message) for message in page.results], next=page.next)


def _rendered(part: Any) -> Any:
    joined = {"joined": _rendered(part["joined"])} if "joined" in part else {}
    return {**part, **joined, "html": render(part["text"])}


def _commonmark(source: str) -> str:
    if len(source) > MAX_FORMATTED:
        cut = source.rfind("\n", 0, MAX_FORMATTED) + 1 or MAX_FORMATTED
        return _commonmark(source[:cut]) + plain(source[cut:])
    document = Document()
    last = run_to_end(document.extend(source, final=True))
    if references := document.references:  # render again, since a link or a footnote may come before its definition
        document = Document()
        document.references.update(references)
        last = run_to_end(document.extend(source, final=True))
    return "".join(document.finished + last)


def _python_markdown(source: str) -> str:
    from .python_markdown import convert  # an optional extra

    return convert(source)
