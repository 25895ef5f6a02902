"""The link policy, shared by both renderers and by sources."""

import re
from urllib.parse import urlsplit

_INTERNAL = re.compile(r"/(?:conversations|tasks)/[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WEB = re.compile(r"https?://[^/?#@]+(?:[/?#].*)?", re.IGNORECASE | re.ASCII)


def safe_url(url: str) -> str | None:
    """Return the URL if it may become a link, else None."""
    if _INTERNAL.fullmatch(url):
        return url
    if not url.isprintable() or "\\" in url or not _WEB.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 (raises on a bad port)
    except ValueError:
        return None
    return url if parts.hostname and " " not in parts.netloc else None
