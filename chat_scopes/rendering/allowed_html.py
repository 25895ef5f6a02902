"""The tags and attributes that rendered HTML may contain, and helpers that put plain text into HTML."""

import re
from collections.abc import Callable

import nh3
from pygments.token import STANDARD_TYPES

from .links import safe_url

REL = "noopener noreferrer"
TAGS = {
    *("p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "hr", "pre", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td"),
    *("a", "br", "code", "em", "kbd", "s", "span", "strong", "sub", "sup"),
    *("abbr", "dd", "del", "div", "dl", "dt", "ins", "mark"),  # from Python-Markdown's extensions
    *("input", "label"),  # task lists
    *("math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose", "mfrac"),
    *("msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
_ALIGN = re.compile("left|center|right").fullmatch
_NUMBER = re.compile("[0-9]{1,9}").fullmatch
_BOOLEAN = re.compile("true|false").fullmatch
# Lengths are small and never negative, so a formula cannot grow huge or draw over other text.
_LENGTH = re.compile(r"0|[0-4](?:\.[0-9]{1,4})?(?:em|ex|cm)|[0-9]{1,2}(?:pt|px|mm)").fullmatch
_MATH_STYLE: dict[str, Callable[[str], object]] = {
    "displaystyle": _BOOLEAN,
    "scriptlevel": re.compile("[012]").fullmatch,
}
# For each tag, its attributes and the check that a value must pass.
ATTRIBUTES: dict[str, dict[str, Callable[[str], object]]] = {
    "a": {"href": safe_url, "title": bool},
    "abbr": {"title": bool},
    "code": {"class": re.compile(r"language-[a-z0-9+#._-]{1,32}").fullmatch},
    "ol": {"start": _NUMBER},
    "li": {"value": _NUMBER},
    "p": {"class": "footnote".__eq__},
    "span": {"class": {*STANDARD_TYPES.values(), "footnote-label"}.__contains__},
    "sup": {"class": "footnote-ref".__eq__},
    "input": {"type": "checkbox".__eq__, "checked": "".__eq__, "disabled": "".__eq__},
    "td": {"align": _ALIGN},
    "th": {"align": _ALIGN},
    "math": {"display": "block".__eq__, "alttext": bool},
    "menclose": {"notation": re.compile("[a-z ]{1,40}").fullmatch},
    "mfrac": {"linethickness": _LENGTH},
    "mi": {"mathvariant": "normal".__eq__},
    "mo": {
        "form": re.compile("prefix|infix|postfix").fullmatch,
        **dict.fromkeys(("stretchy", "fence", "largeop", "movablelimits"), _BOOLEAN),
        **dict.fromkeys(("lspace", "rspace", "minsize", "maxsize"), _LENGTH),
    },
    "mover": {"accent": _BOOLEAN, "class": "line".__eq__},
    "munder": {"class": "line".__eq__},
    "mpadded": {"width": _LENGTH},
    "mspace": {"width": _LENGTH},
    "mstyle": _MATH_STYLE,
    "mtable": {**_MATH_STYLE, "columnspacing": "0em".__eq__},
    "mtd": {"columnalign": _ALIGN},
}
for _tag in ("p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "dl", "table", "th", "td"):
    ATTRIBUTES.setdefault(_tag, {})["dir"] = re.compile("ltr|rtl").fullmatch

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def allowed(tag: str, attribute: str, value: str) -> bool:
    check = ATTRIBUTES.get(tag, {}).get(attribute)
    return bool(check and check(value))


_cleaner = nh3.Cleaner(
    tags=TAGS,
    attributes={"*": set()} | {tag: set(names) for tag, names in ATTRIBUTES.items()},
    attribute_filter=lambda tag, name, value: value if name == "rel" or allowed(tag, name, value) else None,
    link_rel=REL,
    url_schemes={"http", "https"},
)


def sanitise(html: str) -> str:
    """Remove every tag and attribute that is not allowed."""
    return _cleaner.clean(html)


def normalise(text: str) -> str:
    """Make every line end in "\\n", and replace NUL and lone surrogates, which UTF-8 or databases refuse."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "\ufffd") if text.isascii() else _UNSTORABLE.sub("\ufffd", text)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def with_breaks(text: str) -> str:
    return escape(text).replace("\n", "<br>\n")


def plain(text: str) -> str:
    """Return a paragraph that shows the text as it was typed. This is the fallback wherever rendering gives up."""
    return f"<p>{with_breaks(text.strip())}</p>\n"
