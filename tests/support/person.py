"""A signed-in user of the test site, with a scope of each kind."""

import json
import uuid
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from http.cookies import SimpleCookie
from urllib.parse import urlsplit

from tests.support.tab import Tab
from tests.support.waiting import PATIENCE, eventually


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Person:
    def __init__(self, server, *, superuser=False, prefix=""):
        self.server, self.prefix, self.name = server, prefix, f"user-{uuid.uuid4().hex[:10]}"
        self.cookies, self.csrf, self.tabs = {}, "", []
        joined = self.lever("join", name=self.name, superuser=superuser)
        self.scopes, self.csrf = joined["scopes"], joined["csrf"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for tab in self.tabs:
            tab.close()

    @property
    def cookie_header(self):
        return "; ".join(f"{name}={value}" for name, value in self.cookies.items())

    def request(self, method, path, data=None, *, server=None, headers=None):
        """`path` may be a URL that the site gave; `data` is sent as JSON unless it is bytes."""
        address = urlsplit(path)
        target = address.path if address.netloc else self.prefix + address.path
        body = data if data is None or isinstance(data, bytes) else json.dumps(data)
        usual = {"Cookie": self.cookie_header, "X-CSRFToken": self.csrf, "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", (server or self.server).port, timeout=2 * PATIENCE)) as connection:
            connection.request(method, f"{target}?{address.query}".removesuffix("?"), body, usual | (headers or {}))
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        for header in reply.headers.get_all("Set-Cookie", []):
            self.cookies |= {name: cookie.value for name, cookie in SimpleCookie(header).items()}
        return reply

    def lever(self, lever, /, server=None, **arguments):
        reply = self.request("POST", f"/levers/{lever}/", arguments, server=server)
        assert reply.status == 200, reply
        return reply.json

    def api(self, method, route, data=None, **options):
        reply = self.request(method, f"/chat/api/{route}", data, **options)
        assert b"PRIVATE-" not in reply.body, "server-side text reached a client"
        return reply

    def get(self, route, **options):
        reply = self.api("GET", route, **options)
        assert reply.status == 200, reply
        return reply.json

    def post(self, conversation, action, data=None, **options):
        return self.api("POST", f"conversations/{conversation}/{action}/", data, **options)

    def upload(self, name, data, kind="project", **options):
        boundary = uuid.uuid4().hex
        opening = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
        body = opening.encode() + data + f"\r\n--{boundary}--\r\n".encode()
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return self.api("POST", f"{kind}/scopes/{self.scopes[kind]}/files/", body, headers=headers, **options)

    def pages(self, route):
        pages = [self.get(route)]
        while pages[-1]["next"]:
            pages.append(self.request("GET", pages[-1]["next"]).json)
        return [page["results"] for page in pages]

    def stored(self, conversation):
        """The whole current branch, oldest first."""
        return [message for page in reversed(self.pages(f"conversations/{conversation}/messages/")) for message in page]

    def settled(self, conversation, status="complete"):
        """Wait, with no socket, until the branch ends in an answer of this status; return the branch."""

        def check():
            messages = self.stored(conversation)
            return (messages[-1]["role"], messages[-1]["status"]) == ("assistant", status) and messages

        return eventually(check)

    def conversations(self, kind="project", query=""):
        return self.get(f"{kind}/scopes/{self.scopes[kind]}/conversations/{query}")["results"]

    def entries(self):
        """What this user's `record` and `publish` calls wrote."""
        return [entry["text"] for entry in self.lever("entries")]

    def revoke(self, kind="project"):
        self.lever("revoke", kind=kind, key=self.scopes[kind])

    def grant(self, kind="project", key=None):
        self.lever("grant", kind=kind, key=key or self.scopes[kind])

    def tab(self, server=None, *, kind="project", query="", headers=None, **options):
        """Open a socket. A header given as `None` is left out."""
        server = server or self.server
        headers = {"Origin": server.url, "Cookie": self.cookie_header} | (headers or {})
        url = f"ws://127.0.0.1:{server.port}{self.prefix}/ws/chat/{kind}/{query}"
        tab = Tab(url, self.scopes.get(kind), {name: value for name, value in headers.items() if value}, **options)
        self.tabs.append(tab)
        return tab
