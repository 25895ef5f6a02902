"""A response of server-sent events, read as it comes."""

import json
from http.client import HTTPConnection

from tests.support.waiting import PATIENCE


class Events:
    def __init__(self, person, route, data=None, *, server=None, headers=None, may_fail=False):
        self.connection = HTTPConnection("127.0.0.1", (server or person.server).port, timeout=PATIENCE)
        headers = headers or {"Cookie": person.cookie_header, "X-CSRFToken": person.csrf}
        method, body = ("GET", None) if data is None else ("POST", json.dumps(data))
        self.connection.request(method, f"/chat/api/{route}", body, {"Content-Type": "application/json", **headers})
        self.response = self.connection.getresponse()
        assert may_fail or self.response.status == 200, self.response.read()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.response.close()
        self.connection.close()

    def __iter__(self):
        while line := self.response.readline():
            assert b"PRIVATE-" not in line, "server-side text reached a client"
            if line.startswith(b"data: {"):
                yield json.loads(line.removeprefix(b"data: "))

    def until(self, type):
        """The events up to and including the next one of this type."""
        found = []
        for event in self:
            found.append(event)
            if event["type"] == type:
                return found
        raise AssertionError(f"The stream ended with no {type}: {found}")
