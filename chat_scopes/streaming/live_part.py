"""One text part of a streaming answer, with its HTML so far."""

from typing import Any, cast

from chat_scopes.rendering import LiveText
from chat_scopes.values.joining import Joiner
from chat_scopes.values.shapes import JoinedStream, RenderPatch, TextPart


class LivePart:
    """A part with a `lead` continues the previous answer. It is also rendered joined to that text."""

    def __init__(self, lead: str = "") -> None:
        self.text = ""
        self._html = LiveText()
        self._joiner = Joiner(lead) if lead else None
        self._joined = LivePart() if lead else None
        self._unsent_lead = lead

    @property
    def needs_rendering(self) -> bool:
        return self._html.pending or bool(self._joined and self._joined.needs_rendering)

    def add(self, text: str, now: float, finished: bool) -> tuple[RenderPatch | None, JoinedStream | None]:
        """Append text, which may be empty, and render what is due."""
        self.text += text
        self._html.feed(text)
        joined: JoinedStream | None = None
        if self._joined and self._joiner:
            content, self._unsent_lead = self._unsent_lead + self._joiner.feed(text), ""
            patch, _ = self._joined.add(content, now, finished)
            joined = {"content": content, "render": patch} if content or patch else None
        return cast(RenderPatch | None, self._html.patch(now, finished)), joined

    def snapshot(self) -> TextPart:
        joined: Any = {"joined": self._joined._fields()} if self._joined else {}
        return cast(TextPart, {"type": "text", **self._fields(), **joined})

    def _fields(self) -> dict[str, Any]:
        return {"text": self.text, "blocks": list(self._html.blocks), "upto": self._html.upto}
