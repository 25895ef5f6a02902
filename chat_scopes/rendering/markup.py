"""The tags and attributes that rendered HTML may contain, and helpers that put plain text into HTML."""

import re
from collections.abc import Callable

from pygments.token import STANDARD_TYPES

from .links import safe_url

REL = "noopener noreferrer"
TAGS = {
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "hr", "pre", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td"),
    *("a", "br", "code", "em", "s", "span", "strong"),
    *("abbr", "dd", "del", "div", "dl", "dt", "ins", "mark", "sub", "sup"),  # from Python-Markdown's extensions
}
_ALIGN = re.compile("left|center|right").fullmatch
# For each tag, its attributes and the check that a value must pass.
ATTRIBUTES: dict[str, dict[str, Callable[[str], object]]] = {
    "a": {"href": safe_url, "title": bool},
    "abbr": {"title": bool},
    "code": {"class": re.compile(r"language-[a-z0-9+#._-]{1,32}").fullmatch},
    "ol": {"start": re.compile("[0-9]{1,9}").fullmatch},
    "span": {"class": set(STANDARD_TYPES.values()).__contains__},
    "td": {"align": _ALIGN},
    "th": {"align": _ALIGN},
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def allowed(tag: str, attribute: str, value: str) -> bool:
    check = ATTRIBUTES.get(tag, {}).get(attribute)
    return bool(check and check(value))


def normalise(text: str) -> str:
    """Make every line end in "\\n", and replace NUL and lone surrogates, which UTF-8 or databases refuse."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "\ufffd") if text.isascii() else _UNSTORABLE.sub("\ufffd", text)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def plain(text: str) -> str:
    """Return a paragraph that shows the text as it was typed. This is the fallback wherever rendering gives up."""
    return "<p>" + escape(text.strip()).replace("\n", "<br>\n") + "</p>\n"
