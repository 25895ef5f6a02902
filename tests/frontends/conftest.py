"""The real clients, in one Node process, and a site with all that could get in a stream's way."""

import json
import subprocess
import uuid
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.site.settings import MIDDLEWARE
from tests.support.process import find_program, missing
from tests.support.site import ROOT, Site
from tests.support.waiting import eventually


class Client:
    """`client.send(...)` runs that command of `clients.js` to its end. `client.begin("send", ...)` does not wait."""

    numbers = count()

    def __init__(self, node, protocol, person, thread=None, kind="project"):
        self.node, self.protocol, self.person, self.kind = node, protocol, person, kind
        self.number, self.thread = next(self.numbers), thread or uuid.uuid4().hex[:16]
        self.route = f"{kind}/scopes/{person.scopes[kind]}/{protocol}/"
        headers = {"Cookie": person.cookie_header, "X-CSRFToken": person.csrf}
        url = f"{person.server.url}/chat/api/{self.route}"
        self.begin("open", protocol, {"url": url, "headers": headers, "thread": self.thread})

    def begin(self, command, *values):
        print(
            json.dumps({"client": self.number, "command": command, "values": values}), file=self.node.stdin, flush=True
        )
        line = self.node.stdout.readline()
        assert "PRIVATE-" not in line, "server-side text reached a client"
        state = SimpleNamespace(**json.loads(line))
        assert state.warnings == []
        return state

    def wait(self, condition=lambda state: not state.running):
        return eventually(lambda: condition(state := self.begin("state")) and state)

    def wait_for_text(self, text):
        return self.wait(lambda state: state.texts[-1:] == [text])

    def __getattr__(self, command):
        return lambda *values: self.begin(command, *values) and self.wait()

    def reloaded(self):
        """Another client of the same thread, which holds nothing."""
        return Client(self.node, self.protocol, self.person, self.thread, self.kind)

    def stop(self):
        return self.person.api("POST", f"{self.route}{quote(self.thread, safe='')}/stop/").json["stopped"]


@pytest.fixture(scope="package")
def node():
    if not (ROOT / "node_modules/ai").exists():
        missing("The clients are missing: run `npm install`.")
    command = [find_program("node", "nodejs"), Path(__file__).with_name("clients.js")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as node:
        yield node
        node.kill()


@pytest.fixture(params=["ai-sdk", "ag-ui"])
def client(request, node, alice):
    return Client(node, request.param, alice)


@pytest.fixture(scope="package")
def hindered(tmp_path_factory, provider, postgresql):
    """PostgreSQL with `ATOMIC_REQUESTS`, gzip, token logins and files, under uvicorn."""
    chat = {"AUTHENTICATE": "tests.frontends.hooks.by_token_or_session", "LEASE_SECONDS": 4}
    chat["SCOPES"] = {"project": {"ATTACHMENTS": True}}
    settings = {"MIDDLEWARE": ["django.middleware.gzip.GZipMiddleware", *MIDDLEWARE]}
    settings["SESSION_SAVE_EVERY_REQUEST"] = True  # The middleware then queries after the view.
    with Site(tmp_path_factory.mktemp("hindered"), provider, database=postgresql, chat=chat, settings=settings) as site:
        site.settings["DATABASES"]["default"]["ATOMIC_REQUESTS"] = True
        server = site.server("uvicorn")
        server.site = site
        yield server
