"""The element's files, served under one content hash.

ES modules import each other by relative name, which static storages do not rewrite. A hash in the directory versions
them together, so a warm cache never mixes two releases.
"""

import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from chat_scopes.values.addresses import address

ROOT = Path(__file__).parents[1] / "static" / "chat_scopes"
CONTENT_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
# The scripts that a page names. All other addresses are relative to theirs.
ENTRY_POINTS = ("element.js", "lazy/launcher.js")
CSS_IMPORT = re.compile(rb'^@import "(.+)";', re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Bundle:
    version: str
    files: dict[str, bytes]

    def url(self, name: str) -> str:
        return address("asset", version=self.version, name=name)

    @property
    def first_view_modules(self) -> list[str]:
        """The scripts that a page preloads. Those in `lazy/` are seldom used, and are imported when they are needed."""
        return [name for name in self.files if name.endswith(".js") and not name.startswith("lazy/")]

    @property
    def lazy_files(self) -> list[str]:
        """The files that the chat may need later, and fetches into the browser's cache once it shows."""
        others = ("lazy/launcher", "lazy/team/")
        return [name for name in self.files if name.startswith("lazy/") and not name.startswith(others)]

    @property
    def team_files(self) -> list[str]:
        """Like `lazy_files`, on a site whose conversations can have members."""
        return [name for name in self.files if name.startswith("lazy/team/")]


def content_of(path: Path) -> bytes:
    """A file as it is served. A stylesheet has its imports written into it, which saves the browser a round trip."""
    content = path.read_bytes()
    if path.suffix == ".css":
        return CSS_IMPORT.sub(lambda match: content_of(path.parent / match[1].decode()), content)
    return content


@cache
def read() -> Bundle:
    paths = sorted(path for path in ROOT.rglob("*") if path.suffix in CONTENT_TYPES)
    files = {path.relative_to(ROOT).as_posix(): content_of(path) for path in paths}
    return Bundle(version=hashlib.sha256(repr(files).encode()).hexdigest()[:12], files=files)


def bundle() -> Bundle:
    """The files as they are now. runserver does not restart for a changed script, so DEBUG reads them again."""
    if settings.DEBUG:
        read.cache_clear()
    return read()


@lru_cache(maxsize=128)
def compress(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)


@transaction.non_atomic_requests
@login_not_required
@require_safe
def serve(request: HttpRequest, version: str, name: str) -> HttpResponse:
    current = read()
    if version != current.version and name in ENTRY_POINTS:
        # A page from before a deploy, such as one whose launcher opens only now, gets the whole of this release.
        return redirect(current.url(name))
    if version != current.version or name not in current.files:
        raise Http404
    content = current.files[name]
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        content = compress(content)
        headers["Content-Encoding"] = "gzip"
    return HttpResponse(content, content_type=CONTENT_TYPES[Path(name).suffix], headers=headers)
