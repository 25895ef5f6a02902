"""Decides which URLs may become links. Both renderers and an answer's sources use this one policy."""

import re
from urllib.parse import unquote

import nh3

from ..conf import conf

# Han, kana and Hangul; then the punctuation and full-width forms that go with them.
CJK_LETTERS = "\u1100-\u11ff\u2e80-\u2fdf\u3005\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
CJK_MARKS = "\u3001-\u303f\ufe30-\ufe6f\uff00-\uffef"

INTERNAL = re.compile(r"/(?:conversations|tasks)/[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WEB = re.compile(r"(?ai)(?P<origin>https?://(?:(?:[\w.-]|[^\0-\x7f])++|\[[0-9a-f:.]++\])(?::\d*)?)(?:[/?#].*)?")
_SITE_PATH = re.compile(r"(?P<path>/(?!/)[^?#]*)(?:[?#].*)?")
_PREFIX = re.compile(r"/|(?:/(?!\.\.?(?:/|$))[^/\\?#*]+)+/?")
_url_parser = nh3.Cleaner(tags={"a"})

# One character of a URL that is written without markup. A CJK sentence goes on after a URL without a space, so CJK
# letters count as part of the URL only at the start of a path segment or a value, as in /wiki/東京.
_CHARACTER = (
    rf"(?:[^\s<>\"`*()\[\]\u2014\u2018-\u201f\u2026{CJK_LETTERS}{CJK_MARKS}]"
    rf"|\*(?=/)|(?<=[/=#_(])[{CJK_LETTERS}]++)"
)
# Brackets belong to the URL only in pairs, and punctuation at its end belongs to the sentence.
BARE_URL = re.compile(
    rf"(?<![A-Za-z0-9])(?:(?ai:https?)://|(?<![/@.\\-])www\.)(?:{_CHARACTER}|\({_CHARACTER}*+\)|\[{_CHARACTER}*+\])+"
    r"(?<![.,:;!?'_~])"
)


def safe_url(url: str) -> str | None:
    """Return the URL if it may become a link, else None."""
    if INTERNAL.fullmatch(url):
        return url
    if not _is_plain(url):
        return None
    if site := _SITE_PATH.fullmatch(url):
        return url if _is_listed(site["path"]) else None
    if not (web := _WEB.fullmatch(url)):
        return None
    # nh3 parses hosts and ports as browsers do, and removes the href if they are invalid.
    return url if "href" in _url_parser.clean(f'<a href="{web["origin"]}">') else None


def bare_target(text: str) -> str | None:
    """Return where a match of BARE_URL leads, if the policy allows it."""
    return safe_url(f"https://{text}" if text.startswith("www.") else text)


def is_prefix(prefix: str) -> bool:
    """Whether this can be one of `LINK_PREFIXES`: a path from the root, without dot segments, a query or a wildcard."""
    return bool(_PREFIX.fullmatch(prefix))


def _is_plain(text: str) -> bool:
    return text.isprintable() and "\\" not in text


def _is_listed(path: str) -> bool:
    """Whether a path of the host's site lies under one of `LINK_PREFIXES`.

    A browser resolves dot segments before it decodes a slash, and a proxy may do so after. Both readings must pass.
    """
    decoded = unquote(path)
    # A browser drops spaces at the end, which would turn ".. " into a dot segment.
    if path.endswith(" ") or not _is_plain(decoded):
        return False
    prefixes = [unquote(prefix).rstrip("/").split("/")[1:] for prefix in conf().LINK_PREFIXES if is_prefix(prefix)]
    readings = _resolved([unquote(segment) for segment in path.split("/")[1:]]), _resolved(decoded.split("/")[1:])
    return all(any(reading[: len(prefix)] == prefix for prefix in prefixes) for reading in readings)


def _resolved(segments: list[str]) -> list[str]:
    """Without dot segments. Empty ones count, as in a browser, which is why `posixpath.normpath` will not do."""
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return kept
