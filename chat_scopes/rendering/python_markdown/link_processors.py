"""Applies the link policy under Python-Markdown."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element

from markdown.blockprocessors import ReferenceProcessor
from markdown.inlinepatterns import InlineProcessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import AtomicString

from ..allowed_html import REL
from ..links import bare_target, safe_url

_NO_TAG = "unlinked"  # not on the allow-list, so bleach leaves only the content


class BareUrl(InlineProcessor):
    ANCESTOR_EXCLUDES = ("a",)

    def handleMatch(  # type: ignore[override]
        self, match: re.Match[str], data: str
    ) -> tuple[Element | None, int | None, int | None]:
        if not (target := bare_target(match[0])):
            return None, None, None
        link = Element("a", href=target)
        link.text = AtomicString(match[0])
        return link, match.start(), match.end()


class LinkDefinitions(ReferenceProcessor):
    """Read `[label]: target` as a link's definition only if it can be one, so that `[2024]: 1,250` is not dropped."""

    def test(self, parent: Element, block: str) -> bool:
        return all(safe_url(definition[2].strip("<>")) for definition in self.RE.finditer(block))


class LinkCleaner(Treeprocessor):
    """Turn images into links, and refused links back into text."""

    def run(self, root: Element) -> None:
        linked = {image for link in root.iter("a") for image in link.iter("img")}
        for element in root.iter():
            if element.tag == "img":
                element.tag, element.text = _NO_TAG, element.get("alt") or element.get("src")
                if element not in linked:
                    element.tag = "a"
                    element.set("href", element.get("src", ""))
            if element.tag != "a":
                continue
            url = element.get("href", "")
            # Entities pass through the library as they are, and the browser decodes them.
            if safe_url(url) and safe_url(html.unescape(url)):
                continue
            element.tag = _NO_TAG
            if url != element.text:
                element.text, element.tail = f"[{element.text or ''}", f"]({url}){element.tail or ''}"


def add_rel(source: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A bleach filter that adds `rel` to each link. It also puts `href` first, where `render` looks for it."""
    for token in source:
        if token["type"] == "StartTag" and token["name"] == "a":
            href = {key: value for key, value in token["data"].items() if key == (None, "href")}
            token["data"] = href | token["data"] | {(None, "rel"): REL}
        yield token
