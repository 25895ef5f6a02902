"""A tab with no socket: it sends by REST and reads the poll route."""

import json
import time
from collections import deque

from tests.support.tab import Tab
from tests.support.transcript import Transcript

PAUSE = 0.05


class Poller(Tab):
    """`api(method, route, data)` gives a request's JSON. Each cursor is used twice, as if a response had been lost."""

    def __init__(self, api, scope, conversation=None):
        Transcript.__init__(self)
        self.api, self.scope, self.followed, self.after = api, scope, conversation, ""
        self.frames, self.received, self.unread, self.socket = [], 0, deque(), self

    def say(self, content):
        body = {"content": content, "conversationId": self.followed}
        sent = self.api("POST", f"project/scopes/{self.scope}/messages/", body)
        self.followed, self.after = sent["conversationId"], self.after or sent["after"]
        return self

    def poll(self):
        route = f"conversations/{self.followed}/poll/?after={self.after}"
        _lost, page = self.api("GET", route, None), self.api("GET", route, None)
        self.after = page["after"]
        self.unread.extend(page["frames"])
        return page

    def recv(self, timeout):
        deadline = time.monotonic() + timeout
        while not self.unread and not self.poll()["frames"]:
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(PAUSE)
        return json.dumps(self.unread.popleft())


def poller_of(person, conversation=None):
    def api(method, route, data):
        reply = person.api(method, route, data)
        assert reply.status in (200, 202), reply
        return reply.json

    return Poller(api, person.scopes["project"], conversation)
