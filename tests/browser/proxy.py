"""A TCP proxy between the browser and the server, to cut connections and hold bytes back."""

import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.waiting import eventually

REQUEST_LINE = re.compile(rb"(?:GET|POST|PUT|PATCH|DELETE) \S+(?= HTTP/1\.1\r\n)")
ASSET_REQUEST = re.compile(rb"GET \S*/chat/assets/.*\r\n\r\n", re.DOTALL)
CLOSE = b"Connection: close\r\n"


@dataclass
class Hold:
    """Keeps back what flows one way on the connections whose current request matches."""

    pattern: str
    direction: str
    caught: bool = False
    released: threading.Event = field(default_factory=threading.Event)

    def wait(self):
        eventually(lambda: self.caught)

    def release(self):
        self.released.set()


@dataclass(eq=False)
class Link:
    browser: socket.socket
    server: socket.socket
    request: str = ""
    answered: bool = False

    def cut(self):
        for end in (self.browser, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Given a dict as `cache`, it keeps the element's immutable files there, as a CDN would."""

    def __init__(self, port, cache=None):
        self.target, self.cache = port, cache
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.links, self.holds, self.requests = set(), [], []
        self.refusing = self.refusing_sockets = self.closed = False
        self.received = 0
        self.acceptor = threading.Thread(target=self.accept, daemon=True)

    def __enter__(self):
        self.acceptor.start()
        return self

    def __exit__(self, *exception):
        self.closed = True
        socket.create_connection(("127.0.0.1", self.port)).close()
        self.acceptor.join()
        self.listener.close()
        self.cut()

    def hold(self, pattern, direction="down"):
        self.holds.append(Hold(pattern, direction))
        return self.holds[-1]

    def cut(self, refuse=False):
        """Drop every connection, with whatever was held back. With `refuse`, new ones too, until `mend`."""
        self.refusing = refuse
        for link in list(self.links):
            link.cut()
        for hold in self.holds:
            hold.release()

    def mend(self):
        self.refusing = False

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    def sockets(self):
        return [link for link in list(self.links) if "/ws/" in link.request and link.answered]

    def accept(self):
        while not self.closed:
            threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def serve(self, browser):
        with browser, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            for end in (browser, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.links.add(link := Link(browser, server))
            down = threading.Thread(target=self.pump, args=[link, server, browser, "down"], daemon=True)
            down.start()
            self.pump(link, browser, server, "up")
            down.join()
            self.links.discard(link)

    def pump(self, link, source, sink, direction):
        with suppress(OSError):
            while data := source.recv(65536):
                if direction == "up" and (line := REQUEST_LINE.match(data)):
                    link.request = line[0].decode()
                    self.requests.append(link.request)
                self.admit(link, direction)
                if self.cache is not None and direction == "up" and ASSET_REQUEST.fullmatch(data):
                    response = self.cache.get(link.request) or self.fetch(link, data)
                    self.admit(link, "down")
                    source.sendall(response)
                else:
                    self.received += len(data) if direction == "down" else 0
                    sink.sendall(data)
                    link.answered |= direction == "down"
        link.cut()

    def admit(self, link, direction):
        """Wait while the link is held, or raise if it is refused."""
        if self.refusing or (self.refusing_sockets and "/ws/" in link.request):
            raise ConnectionRefusedError
        for hold in self.holds:
            if hold.direction == direction and re.search(hold.pattern, link.request):
                hold.caught = True
                hold.released.wait()

    def fetch(self, link, request):
        """The server's whole response, on a connection of its own, whose end marks the end of the response."""
        with socket.create_connection(("127.0.0.1", self.target)) as server, server.makefile("rb") as stream:
            server.sendall(request.replace(b"Connection: keep-alive\r\n", CLOSE))
            response = stream.read().replace(CLOSE, b"", 1)
        if b"immutable" in response.partition(b"\r\n\r\n")[0]:
            self.cache[link.request] = response
        return response
