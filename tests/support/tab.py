"""One chat socket, driven as a browser tab drives it."""

import json
import time
from contextlib import ExitStack

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.transcript import Transcript, is_ending, text_of
from tests.support.waiting import PATIENCE


class Tab(Transcript):
    """Frames are read only while a method waits; `frames` holds all that were read."""

    def __init__(self, url, scope, headers, **options):
        super().__init__()
        self.scope, self.frames, self.received, self.exits = scope, [], 0, ExitStack()
        options = {"proxy": None, "compression": None, "max_size": None, "max_queue": None, **options}
        self.socket = self.exits.enter_context(
            connect(url, additional_headers=headers, ping_interval=None, close_timeout=0.5, **options)
        )

    def close(self):
        self.exits.close()

    def send(self, type, **fields):
        self.loads_asked += type == "load_conversation"
        self.socket.send(json.dumps({"type": type, "scopeId": self.scope, **fields}))

    def read(self, timeout=PATIENCE):
        raw = self.socket.recv(timeout)
        self.received += len(raw)
        self.frames.append(frame := json.loads(raw))
        try:
            self.apply(frame)
        except AssertionError as error:
            error.add_note(self.recent())
            raise
        return frame

    def recent(self):
        return "The last frames:\n" + "\n".join(json.dumps(frame)[:600] for frame in self.frames[-8:])

    def read_until(self, accept, timeout=PATIENCE):
        """Return the next frame that `accept` likes. A refusal that it passes over is a failure."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                frame = self.read(max(deadline - time.monotonic(), 0))
            except TimeoutError as error:
                error.add_note(self.recent())
                raise
            if accept(frame):
                return frame
            assert frame["type"] != "error" or frame["workflowId"], f"refused: {frame}"

    def expect(self, *types, timeout=PATIENCE):
        return self.read_until(lambda frame: frame["type"] in types, timeout)

    def wait(self, condition, timeout=PATIENCE):
        if not condition():
            self.read_until(lambda frame: condition(), timeout)

    def wait_for_text(self, text):
        self.wait(lambda: text in self.text)

    def ending(self, timeout=PATIENCE):
        """Read to the end of the next turn and return its status."""
        status = self.read_until(is_ending, timeout)["status"]
        self.wait(lambda: not self.cleared)
        return status

    def sync(self):
        """Return the frames that the server had queued for this socket before now."""
        seen = len(self.frames)
        self.send("ping")
        self.expect("pong")
        return self.frames[seen:-1]

    def say(self, content, **fields):
        self.send("message", content=content, **fields)
        return self

    def ask(self, content, **fields):
        """Run a turn that must complete, and return its text."""
        status = self.say(content, **fields).ending()
        assert status == "completed", self.recent()
        return self.text

    def load(self, conversation):
        self.send("load_conversation", conversationId=conversation)
        self.expect("history_complete")
        return self

    def stop(self, **fields):
        self.send("force_unlock", **fields)
        return self

    def refused(self, type, **fields):
        """Send a frame and return the refusal that answers it."""
        self.send(type, **fields)
        self.send("ping")
        frame = self.read_until(lambda frame: frame["type"] in ("error", "pong") and not is_ending(frame))
        assert frame["type"] == "error", f"not refused. {self.recent()}"
        self.loads_asked -= type == "load_conversation"
        self.expect("pong")
        return frame

    def close_code(self, timeout=PATIENCE):
        try:
            self.read_until(lambda frame: False, timeout)
        except ConnectionClosed as closed:
            return closed.rcvd and closed.rcvd.code

    def of_type(self, *types):
        return [frame for frame in self.frames if frame["type"] in types]

    @property
    def answer(self):
        answers = [message for message in self.messages if message["role"] == "assistant"]
        return answers[-1] if answers else {"parts": [], "status": None}

    @property
    def text(self):
        return text_of(self.answer)
