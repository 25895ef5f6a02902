"""Real sockets, one class for each server's protocol. Every answer's text is checked."""

import json
import time
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import uuid4

import jwt
from websockets.asyncio.client import connect

from benchmarks.answers import Answer
from benchmarks.apps.seed import GROUP, session_key

LOGIN_SECRET = "signs the logins of Chainlit's users, only in benchmarks"


class WrongAnswer(Exception):
    pass


@dataclass
class Reading:
    """How one answer arrived."""

    answer: Answer
    sent: float = field(default_factory=time.monotonic)
    text: str = ""
    times: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)

    def add(self, text: str) -> None:
        if text:
            self.text += text
            self.times.append(time.monotonic())
            self.lengths.append(len(self.text))

    def replace(self, text: str) -> None:
        if not text.startswith(self.text):
            raise WrongAnswer(f"{text!r} does not go on from {self.text!r}")
        self.add(text[len(self.text) :])

    @property
    def first_text(self) -> float:
        return self.times[0] - self.sent

    def lags(self, since: float = 0, until: float = float("inf")) -> list[float]:
        """For each delta that the model had ready between these times, how much later it arrived."""
        answer = self.answer
        due = [(answer.start or self.sent) + index / answer.rate for index in range(answer.deltas)]
        return [
            self.times[bisect_left(self.lengths, (index + 1) * answer.width)] - moment
            for index, moment in enumerate(due)
            if since <= moment < until
        ]


class Client:
    """Speaks to chat_scopes, and to the bare consumer, whose frames are a subset."""

    path = "/ws/chat/{agent}/"

    def __init__(self, port: int, user: int, agent: str) -> None:
        self.port, self.user, self.agent = port, user, agent

    def cookie(self) -> str:
        return f"sessionid={session_key(self.user)}"

    async def open(self) -> Self:
        self.socket = await connect(
            f"ws://127.0.0.1:{self.port}{self.path.format(agent=self.agent)}",
            origin=f"http://127.0.0.1:{self.port}",
            additional_headers={"Cookie": self.cookie()},
            compression=None,
            proxy=None,
            max_size=None,
            open_timeout=60,
            ping_interval=None,
        )
        return self

    async def close(self) -> None:
        await self.socket.close()

    async def ask(self, answer: Answer, padding: str = "") -> Reading:
        reading = Reading(answer)
        await self.say(f"{answer.prompt()}\n{padding}")
        return await self.read(reading)

    async def read(self, reading: Reading) -> Reading:
        while await self.take(reading):
            pass
        if reading.text != reading.answer.text():
            raise WrongAnswer(f"{reading.answer} arrived as {reading.text!r}")
        return reading

    async def say(self, prompt: str) -> None:
        await self.send(type="message", content=prompt, clientId=uuid4().hex)

    async def take(self, reading: Reading) -> bool:
        """Read one frame. False once the turn has ended."""
        match await self.frame():
            case {"type": "stream", "content": text}:
                reading.add(text)
            case {"type": "message" | "message_complete", "data": {"role": "assistant", "parts": [part]} as message}:
                reading.replace(part["text"])
                if message["status"] != "streaming" and not part.get("html"):
                    raise WrongAnswer(f"{message} has no HTML")
            case {"type": "workflow_complete"}:
                return False
        return True

    async def load(self, conversation: str) -> None:
        await self.send(type="load_conversation", conversationId=conversation)
        await self.until("history_complete")

    async def listen(self) -> None:
        """Reading is what answers Chainlit's heartbeat."""
        while True:
            await self.frame()

    async def ping(self) -> float:
        start = time.monotonic()
        await self.send(type="ping")
        await self.until("pong")
        return time.monotonic() - start

    async def send(self, **frame: Any) -> None:
        await self.socket.send(json.dumps({"scopeId": GROUP, **frame}))

    async def frame(self) -> Any:
        frame = json.loads(await self.socket.recv())
        if frame["type"] == "error":
            raise WrongAnswer(frame)
        return frame

    async def until(self, kind: str) -> None:
        while (await self.frame())["type"] != kind:
            pass


class ChainlitClient(Client):
    """Socket.IO's few packets are written out here, so that both servers face the same light client."""

    path = "/ws/socket.io/?EIO=4&transport=websocket"

    def cookie(self) -> str:
        login = {"identifier": f"user{self.user}", "exp": time.time() + 3600}
        return f"access_token={jwt.encode(login, LOGIN_SECRET)}"

    async def open(self) -> Self:
        await super().open()
        await self.socket.recv()
        await self.socket.send("40" + json.dumps({"sessionId": str(uuid4()), "clientType": "webapp", "userEnv": "{}"}))
        await self.socket.recv()
        await self.emit("connection_successful")
        while await self.frame() != ["clear_call_fn", {}]:
            pass
        return self

    async def close(self) -> None:
        await self.emit("clear_session")
        await super().close()

    async def say(self, prompt: str) -> None:
        message = {"id": str(uuid4()), "name": "user", "type": "user_message", "output": prompt, "createdAt": None}
        await self.emit("client_message", {"message": {**message, "metadata": {"agent": self.agent}}})

    async def take(self, reading: Reading) -> bool:
        match await self.frame():
            case ["stream_token", {"token": text}] | ["stream_start", {"output": text}]:
                reading.add(text)
            case ["new_message", {"type": "assistant_message", "output": text}]:
                reading.replace(text)
            case ["task_end", _]:
                return False
        return True

    async def emit(self, *event: Any) -> None:
        await self.socket.send("42" + json.dumps(event))

    async def frame(self) -> Any:
        while (packet := await self.socket.recv()) == "2":
            await self.socket.send("3")
        return json.loads(packet[2:])
