"""The rig's HTTP server, and what a test does with it."""

import json
import socket
import threading
import traceback
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

from chat_scopes.backends import inline_reasoning
from tests.providers.rig.anthropic import Anthropic
from tests.providers.rig.gemini import Gemini
from tests.providers.rig.openai_chat import OpenAIChat
from tests.providers.rig.openai_responses import OpenAIResponses
from tests.providers.rig.protocol import Ended
from tests.providers.rig.steps import End, Fail, Hosted
from tests.support.script import Gate

PROTOCOLS = {"openai-chat": OpenAIChat, "openai-responses": OpenAIResponses, "anthropic": Anthropic, "gemini": Gemini}


class Wire(BaseHTTPRequestHandler):
    """One request. Its connection is then closed, because a client cannot reuse one on another event loop."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    streaming = False

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # The client hung up, or the script cut the connection.
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        protocol = self.server.protocol
        reply = protocol(self, protocol.read(self.path, self.headers, json.loads(body)))
        with suppress(Ended):
            for step in [*self.server.steps_for(reply), End("stop")]:
                reply.play(step)
        if self.streaming:
            self.chunk(b"")

    def head(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def document(self, status, data, headers):
        body = json.dumps(data).encode()
        self.head(status, {"Content-Type": "application/json", "Content-Length": len(body), **headers})
        self.wfile.write(body)

    def open_stream(self):
        """The stream is chunked, so that a client can tell its end from a dropped connection."""
        if not self.streaming:
            self.streaming = True
            self.head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def event(self, data, name):
        self.open_stream()
        self.chunk(((f"event: {name}\n" if name else "") + f"data: {data}\n\n").encode())

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Rig(ThreadingHTTPServer):
    """Serves one protocol. Each request takes the next reply from a queue, also when an SDK repeats it.

    Streamed requests (turns) use `script` and are kept in `requests`. The others (titles and summaries) use
    `script_asides` and are kept in `asides`. `problems` lists refused histories, and requests with no reply to give.
    """

    TITLE = "A short title"
    daemon_threads = False

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), Wire)
        self.name, self.protocol = name, PROTOCOLS[name]
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.asides, self.problems, self._clients = [], [], [], []
        self._turns, self._asides, self._replies, self._gates = deque(), deque(), [], []

    def __enter__(self):
        self._closing = False
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()
        return self

    def _serve(self):
        while not self._closing:
            self.handle_request()

    def __exit__(self, *exception):
        for gate in self._gates:
            gate.open()
        inline_reasoning.forget_models()  # The next rig's models have the same names.
        self._closing = True
        socket.create_connection(self.server_address).close()  # Wakes the thread at once; `shutdown` would poll.
        self._thread.join()
        self.server_close()

    def handle_error(self, request, client_address):
        self.problems.append(traceback.format_exc())

    def model(self, name=None):
        """A Pydantic AI model on the provider's own client, with the retries that it makes by default."""
        # Plain HTTP needs no certificates, and loading them would take longer than most tests.
        http_client = httpx2.AsyncClient(trust_env=False, verify=False, timeout=600)
        # Google's SDK leaves a response open after an error event. Collected with its client, it would warn.
        self._clients.append(http_client)
        return self.protocol.model(name or self.protocol.default_model, self.url, http_client)

    def script(self, *replies):
        self._turns += map(self._steps, replies)

    def script_asides(self, *replies):
        """Once these are used up, the reply is `TITLE`."""
        self._asides += map(self._steps, replies)

    def gate(self):
        self._gates.append(Gate())
        return self._gates[-1]

    def _steps(self, reply):
        steps = reply if isinstance(reply, list) else [reply]
        for step in steps:
            if isinstance(step, Hosted) and step.tool not in self.protocol.hosted_tools:
                raise ValueError(f"{self.name} has no hosted {step.tool}.")
        return steps

    def steps_for(self, reply):
        request = reply.request
        (self.requests if request.streamed else self.asides).append(request)
        problems = self.protocol.objections(request, list(self._replies))
        self._replies.append(reply)
        if request.streamed and not self._turns:
            problems.append(f"the script has no reply for request {len(self.requests)}")
        if problems:
            self.problems += problems
            return [Fail("invalid", message=problems[0])]
        if request.streamed:
            return self._turns.popleft()
        return self._asides.popleft() if self._asides else [self.TITLE]
