"""Clients of the protocols that stream over HTTP. Each request has a connection of its own."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

from benchmarks.apps.seed import GROUP, session_key
from benchmarks.clients import Client, Reading, WrongAnswer

CSRF = "0" * 32


def http_request(user: int, route: str, data: Any = None, method: str = "POST") -> bytes:
    body = "" if data is None else json.dumps(data)
    head = [
        f"{method if body else 'GET'} /chat/api/{route} HTTP/1.1",
        "Host: 127.0.0.1",
        "Connection: close",
        f"Cookie: sessionid={session_key(user)}; csrftoken={CSRF}",
        f"X-CSRFToken: {CSRF}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*head, "", body]).encode()


class EventsClient(Client):
    """Sends by REST, and reads the socket's frames as server-sent events."""

    async def close(self) -> None:
        await self.events.aclose()

    async def say(self, prompt: str) -> None:
        body = {"content": prompt, "clientId": uuid4().hex}
        (sent,) = [found async for found in self.request(f"{self.agent}/scopes/{GROUP}/messages/", body)]
        self.events = self.request(f"conversations/{sent['conversationId']}/events/?after={sent['after']}")

    async def frame(self) -> Any:
        return await anext(self.events)

    async def request(self, route: str, data: Any = None) -> AsyncIterator[Any]:
        """The JSON of the response, or of each event. Both servers put whole events in their HTTP chunks."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            writer.write(http_request(self.user, route, data))
            if not (status := await reader.readline()).startswith(b"HTTP/1.1 20"):
                raise WrongAnswer(status + await reader.read())
            async for line in reader:
                if (text := line.removeprefix(b"data: ")).startswith(b"{"):
                    yield json.loads(text)
        finally:
            writer.close()


class PollClient(EventsClient):
    """Sends by REST, and polls as often as the server asks."""

    async def say(self, prompt: str) -> None:
        sent = await self.fetch(f"{self.agent}/scopes/{GROUP}/messages/", {"content": prompt, "clientId": uuid4().hex})
        self.conversation, self.after, self.pages = sent["conversationId"], sent["after"], []
        self.events = self.frames()

    async def fetch(self, route: str, data: Any = None) -> Any:
        (found,) = [found async for found in self.request(route, data)]
        return found

    async def poll(self) -> Any:
        self.pages.append(page := await self.fetch(f"conversations/{self.conversation}/poll/?after={self.after}"))
        self.after = page["after"]
        return page

    async def frames(self) -> AsyncIterator[Any]:
        while page := await self.poll():
            for frame in page["frames"]:
                yield frame
            await asyncio.sleep(page["waitMs"] / 1000)


class AISDKClient(EventsClient):
    async def say(self, prompt: str) -> None:
        message = {"id": uuid4().hex, "role": "user", "parts": [{"type": "text", "text": prompt}]}
        body = {"id": uuid4().hex, "trigger": "submit-message", "messages": [message]}
        self.events = self.request(f"{self.agent}/scopes/{GROUP}/ai-sdk/", body)

    async def take(self, reading: Reading) -> bool:
        event = await anext(self.events, None)
        if event and event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT"):
            reading.add(event["delta"])
        return event is not None


class AGUIClient(AISDKClient):
    async def say(self, prompt: str) -> None:
        message = {"id": uuid4().hex, "role": "user", "content": prompt}
        body = {"threadId": uuid4().hex, "runId": "1", "messages": [message], "tools": [], "context": [], "state": {}}
        self.events = self.request(f"{self.agent}/scopes/{GROUP}/ag-ui/", body)
