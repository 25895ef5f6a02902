"""Markdown to safe HTML, whole or as it streams."""

from typing import Any

import nh3
from markdown_it import MarkdownIt

from .links import safe_url

__all__ = ["LiveText", "render", "safe_url"]

_parser = MarkdownIt("js-default").disable("image")
_parser.validateLink = lambda url: safe_url(url) is not None  # type: ignore[method-assign]
_cleaner = nh3.Cleaner()


def render(text: str, base: str = "") -> str:
    return _cleaner.clean(_parser.render(text)).replace('<a href="/', f'<a href="{base.rstrip("/")}/')


class LiveText:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.upto = 0
        self.pending = False
        self._text = ""
        self._due = float("-inf")

    def feed(self, text: str) -> None:
        self._text += text
        self.pending = True

    def patch(self, now: float, flush: bool = False) -> dict[str, Any] | None:
        if not self.pending or (now < self._due and not flush):
            return None
        self._due, self.pending = now + 0.25, False
        self.blocks, self.upto = [render(self._text)], len(self._text.encode("utf-16-le", "replace")) // 2
        return {"start": 0, "keep": 0, "blocks": self.blocks, "upto": self.upto}
