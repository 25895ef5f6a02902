"""Gives a browser with the cookie `joined` all of the element's scripts as one file.

A page as it is shipped fetches about ninety files, which is much of what a test costs. The code is the same, and the
stylesheets still come one by one. A page with a launcher is left alone, since the launcher chooses what to load.
"""

import re
import tempfile
from functools import cache
from pathlib import Path

from django.http import HttpResponse

from chat_scopes.web import assets

FETCHES_AHEAD = re.compile(rb'<link rel="modulepreload"[^>]*>|prefetch="[^"]*"')


def rewrite_pages(get_response):
    def middleware(request):
        response = get_response(request)
        page = response.content if response.get("Content-Type", "").startswith("text/html") else b""
        if "joined" in request.COOKIES and b"<scoped-chat " in page and b"<scoped-chat-launcher" not in page:
            response.content = FETCHES_AHEAD.sub(b"", page).replace(assets.read().version.encode(), b"joined")
        return response

    return middleware


@cache
def script():
    from tests.js.size import esbuild  # It imports pytest, which every server would load as it starts.

    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "element.js")
        esbuild("element.js", "--bundle", "--format=esm", f"--outfile={joined}", folder=assets.ROOT)
        return joined.read_bytes()


def serve(request, name):
    if name == "element.js":
        headers = {"Cache-Control": "max-age=3600, immutable"}
        return HttpResponse(script(), content_type="text/javascript", headers=headers)
    # A script of `lazy/` names its stylesheet relative to its own address, which is now that of `element.js`.
    shipped = assets.read()
    return assets.serve(request, shipped.version, name if name in shipped.files else f"lazy/{name}")
