"""Gives tool calls the label and the card that their kind's `TOOLS` setting names.

Cards are rendered as they are read, so they are in the reader's language, and a changed template reaches old calls.
"""

import logging
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any

from django.template.loader import get_template, render_to_string
from django.templatetags.static import static
from django.utils.translation import get_language, gettext_lazy

from chat_scopes.conf import ToolSettings, conf
from chat_scopes.rendering import data_cards
from chat_scopes.values.context import HAND_OVER_TOOL
from chat_scopes.values.shapes import ChatMessage, Page, Part, ToolPart
from chat_scopes.values.text import storable
from chat_scopes.values.tracebacks import for_log

logger = logging.getLogger("chat_scopes")

Tools = Mapping[str, ToolSettings]

HAND_OVER = {HAND_OVER_TOOL: ToolSettings(LABEL=gettext_lazy("Ask for a person"))}

# The elements that can stand inside a word, as in `INV-<b>42</b>`, and those whose text is not shown.
INLINE = {"a", "abbr", "b", "bdi", "bdo", "code", "em", "i", "mark", "span", "strong", "sub", "sup", "time", "u", "wbr"}
UNSEEN = {"script", "style"}


def tools_of(kind: str) -> Tools:
    """Empty for a kind that is no longer wired, whose conversations the admin still shows."""
    settings = conf().SCOPES.get(kind)
    if settings is None:
        return {}
    tools = {**(data_cards.TOOLS if settings.DATA else {}), **(HAND_OVER if settings.HAND_OVER_TO else {})}
    for name, tool in settings.TOOLS.items():  # A given tool keeps its label if the host sets only other keys.
        tools[name] = tool.model_copy(update={"LABEL": tools[name].LABEL}) if name in tools and not tool.LABEL else tool
    return tools


def calls_any(parts: Iterable[Part], tools: Tools) -> bool:
    return any(part["type"] == "tool" and part["name"] in tools for part in parts)


def page_with_cards(page: Page[ChatMessage], tools: Tools) -> Page[ChatMessage]:
    return page.model_copy(update={"results": [with_cards(message, tools) for message in page.results]})


def with_cards(message: ChatMessage, tools: Tools) -> ChatMessage:
    if not calls_any(message.parts, tools):
        return message
    return message.model_copy(update={"parts": [with_card(part, tools) for part in message.parts]})


def with_card(part: Part, tools: Tools) -> Part:
    if part["type"] != "tool" or (tool := tools.get(part["name"])) is None:
        return part
    html = None if part.get("withheld") else _render(tool.TEMPLATE, part)
    return {**part, "label": None if tool.LABEL is None else str(tool.LABEL), "html": html}


def templates_of(kind: str) -> dict[str, str]:
    """The host's templates, by their tools' names."""
    return {name: tool.TEMPLATE for name, tool in tools_of(kind).items() if tool.TEMPLATE}


def text_of_cards(parts: Iterable[Any], templates: dict[str, str]) -> str:
    """What these parts' cards show, as plain text."""
    calls = [
        part for part in parts if part["type"] == "tool" and part["name"] in templates and not part.get("withheld")
    ]
    return " · ".join(filter(None, (_CardText(_render(templates[call["name"]], call) or "").text for call in calls)))


def edition(templates: dict[str, str]) -> str:
    """A checksum of the active language and these templates. With another, the same calls may show other words."""
    sources = [get_language(), templates]
    for name in templates.values():
        with suppress(Exception):  # A broken template is logged when it is rendered. Only Django's own have a source.
            sources.append(get_template(name).template.source)  # type: ignore[attr-defined]
    return f"{zlib.crc32(repr(sources).encode()):08x}"


def stylesheet_url() -> str:
    """The address of `CARD_STYLESHEET`, or "". As in a form's `Media`, a relative path is a static file."""
    path = conf().CARD_STYLESHEET or ""
    return path if not path or is_address(path) else static(path)


def is_address(path: str) -> bool:
    return path.startswith(("http://", "https://", "/"))


def _render(template: str | None, call: ToolPart) -> str | None:
    """None if there is no card, or if its template fails or gives nothing. The plain row is shown then."""
    context: dict[str, Any] = {key: call.get(key) for key in ("input", "output", "state", "metadata", "changes")}
    try:
        if template is None:
            return data_cards.data_card(call)
        # A value that was cut to size is a string, which the template does not expect.
        return None if call["truncated"] else storable(render_to_string(template, context)).strip() or None
    except Exception as error:
        logger.error("a tool's TEMPLATE failed: template=%s job_id=%s\n%s", template, call["jobId"], for_log(error))
        return None


class _CardText(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._is_unseen = False
        self.feed(html)
        self.close()
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)
        self._is_unseen = tag in UNSEEN

    def handle_endtag(self, tag: str) -> None:
        self._is_unseen = False
        if tag not in INLINE:
            self._pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._is_unseen:
            self._pieces.append(data)
