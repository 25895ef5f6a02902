"""Keeps HTML that is already safe away from Python-Markdown, which would parse it, and from bleach, which is slow."""

import re

from markdown import Markdown

INLINE_TAG = "var"  # bleach must let it through

# Text cannot imitate a placeholder, because bleach escapes "<" in text and in attributes.
_PLACEHOLDER = re.compile(rf"<(pre|{INLINE_TAG})>(\d+)</\1>")


class Aside:
    """`block` and `inline` return a placeholder to put in the text. `restore` replaces those in the cleaned HTML."""

    def __init__(self, markdown: Markdown) -> None:
        self._markdown = markdown
        self._kept: dict[str, str] = {}

    def block(self, html: str) -> str:
        return self._keep(html, "pre")

    def inline(self, html: str) -> str:
        return self._keep(html, INLINE_TAG)

    def _keep(self, html: str, tag: str) -> str:
        key = str(len(self._kept))
        self._kept[key] = html
        return self._markdown.htmlStash.store(f"<{tag}>{key}</{tag}>")

    def restore(self, cleaned: str) -> str:
        kept, self._kept = self._kept, {}
        return _PLACEHOLDER.sub(lambda match: kept.pop(match[2], ""), cleaned)
