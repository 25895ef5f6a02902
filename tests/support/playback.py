"""Puts a script's steps on the wire."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from uuid import uuid4

from tests.support.script import Call, Emit, Fail, Gate, Pause, Think

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
ENVELOPE = {"id": "PRIVATE-RESPONSE-ID", "created": 1, "model": "scripted"}


class Playback(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    begun = False

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # The turn was stopped, or its process killed.
            super().handle()

    def do_GET(self):
        self.server.gates[self.path.removeprefix("/gates/")].hold(self.connection)
        self.begin(200, "text/plain")

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        request = json.loads(body)
        self.streaming, self.text, self.calls = request.get("stream"), "", 0
        steps, self.envelope = self.server.steps_for(request), ENVELOPE
        if any(isinstance(step, str) and "</think>" in step for step in steps):
            self.envelope = ENVELOPE | {"model": f"new-{uuid4().hex}"}  # A site remembers how each model reasons.
        for step in steps:
            if isinstance(step, Fail):
                self.fail(step)
                return
            self.play(step)
        self.finish_response()

    def play(self, step):
        match step:
            case str():
                self.text += step
                self.delta(content=step)
            case Think():
                self.delta(reasoning_content=step.text)
            case Emit():
                self.delta(event={"name": step.name, "fields": step.fields})
            case Pause():
                time.sleep(step.seconds)
            case Gate():
                step.hold(self.connection)
            case Call():
                arguments = step.raw or json.dumps(step.arguments, default=lambda gate: gate.name)
                function = {"name": step.name, "arguments": arguments}
                # Ids start again in every response, as they do with some real providers.
                call = {"index": self.calls, "id": f"call_{self.calls}", "type": "function", "function": function}
                self.calls += 1
                self.delta(tool_calls=[call])

    def begin(self, status, content_type, retry_after=None):
        if not self.begun:
            self.begun = True
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            if retry_after:
                self.send_header("Retry-After", str(retry_after))
            self.end_headers()

    def event(self, data):
        self.begin(200, "text/event-stream")
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def document(self, status, data, retry_after=None):
        self.begin(status, "application/json", retry_after)
        self.wfile.write(json.dumps(data).encode())

    def delta(self, reason=None, **delta):
        if self.streaming:
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            usage = USAGE if reason else None
            self.event({**self.envelope, "object": "chat.completion.chunk", "choices": [choice], "usage": usage})

    def fail(self, step):
        error = {"error": {"message": step.message, "code": step.code}}
        if self.begun:
            self.event(error)
        else:
            self.document(step.status, error, step.retry_after)

    def finish_response(self):
        if self.streaming:
            self.delta("tool_calls" if self.calls else "stop")
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            choice = {"index": 0, "message": {"role": "assistant", "content": self.text}, "finish_reason": "stop"}
            self.document(200, {**self.envelope, "object": "chat.completion", "choices": [choice], "usage": USAGE})
