"""A tab that reconnects to any web process, as the real element does."""

import re
import socket
from contextlib import suppress

from websockets.exceptions import WebSocketException

from tests.drill.model import CALL_TOKEN
from tests.support.transcript import PAGE

NETWORK_FAULTS = (OSError, WebSocketException)


class Browser:
    def __init__(self, user):
        self.user, self.tab = user, None

    def connect(self):
        user = self.user
        self.tab = user.person.tab(user.chance.choice(user.world.webs), open_timeout=2)
        self.tab.lossy_endings = ("interrupted", "stopped")  # The runner that is told to stop may be dead.
        if user.conversation:
            self.tab.send("load_conversation", conversationId=user.conversation)
        for client_id, content in user.unsettled.items():
            self.say(client_id, content)

    def say(self, client_id, content):
        files = {"files": [self.user.files[client_id]]} if client_id in self.user.files else {}
        self.send("message", content=content, clientId=client_id, **files)

    def send(self, type, **fields):
        if self.tab:
            with suppress(*NETWORK_FAULTS):
                self.tab.send(type, conversationId=self.user.conversation, **fields)

    def cut(self):
        if self.tab:
            with suppress(OSError):
                self.tab.socket.socket.shutdown(socket.SHUT_RDWR)
            self.tab.close()
        self.tab = None

    def pump(self):
        """Take in every frame that has arrived."""
        try:
            if not self.tab:
                self.connect()
            while self.tab:
                self.hear(self.tab.read(timeout=0))
        except TimeoutError:
            pass
        except NETWORK_FAULTS:
            self.cut()
        except AssertionError as error:
            self.user.report.violation("protocol", f"{error} {' '.join(getattr(error, '__notes__', []))}")
            self.cut()

    def hear(self, frame):
        user = self.user
        user.report.count("frames")
        user.conversation = user.conversation or frame.get("conversationId")
        names = set(re.findall(r"user-[0-9a-f]{10}\.", str(frame)))
        if set(CALL_TOKEN.findall(str(frame))) - {user.person.name}:
            user.report.violation("another member's call in a frame", frame)
        if names - {f"{name}." for name in user.team} or frame.get("conversationId") not in (None, user.conversation):
            user.report.violation("foreign frame", frame)
        if frame["type"] in ("message", "history_message"):
            user.acknowledge(frame["data"]["clientId"])
        elif frame["type"] == "history_complete" and frame["before"] and len(self.tab.messages) != PAGE:
            user.report.violation("short page", f"{user.conversation} replayed {len(self.tab.messages)} messages")
        elif frame["type"] == "error" and not frame["workflowId"]:
            user.report.count(f"refusals ({frame['status']})")
            if frame["status"] == "unavailable":
                self.cut()
            elif frame["status"] == "rate_limited" and frame["clientId"] not in user.acknowledged:
                user.unsettled.pop(frame["clientId"], None)
            else:
                user.report.violation("refusal", frame)
