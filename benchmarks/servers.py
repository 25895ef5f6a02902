"""The measured processes, and the folder and environments that they run in."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from functools import cached_property
from http.client import HTTPConnection
from importlib.metadata import version
from itertools import count, cycle
from pathlib import Path
from typing import Any

from benchmarks.apps.seed import session_key
from benchmarks.clients import LOGIN_SECRET, ChainlitClient, Client
from tests.support.process import Port, Process

ROOT = Path(__file__).parents[1]
PEER_ENVIRONMENT = ROOT / ".venv-chainlit"
USERS = 5000
QUIET_SECONDS = 0.1

PEER, OURS, UVLOOP, DAPHNE, FLOOR = "Chainlit", "uvicorn, asyncio", "uvicorn, uvloop", "daphne", "Bare Channels"
STORED_PEER = "Chainlit with storage"
PEERS = (PEER, STORED_PEER)
EVERY = (*PEERS, OURS, UVLOOP, DAPHNE, FLOOR)
PROVIDER, ADAPTERS = "provider", "Pydantic AI's adapters"
GUNICORN = "gunicorn"
UVICORN = "uvicorn --log-level error --host 127.0.0.1 --port {port}"
COMMANDS = {
    PEER: "chainlit run peer.py --headless --host 127.0.0.1 --port {port}",
    STORED_PEER: "chainlit run stored_peer.py --headless --host 127.0.0.1 --port {port}",
    OURS: f"{UVICORN} --loop asyncio benchmarks.apps.site:application",
    UVLOOP: f"{UVICORN} --loop uvloop benchmarks.apps.site:application",
    DAPHNE: "daphne -v 0 -b 127.0.0.1 -p {port} benchmarks.apps.site:application",
    GUNICORN: "gunicorn --log-level error --no-control-socket --bind 127.0.0.1:{port} "
    "django.core.wsgi:get_wsgi_application()",
    FLOOR: f"{UVICORN} --loop asyncio benchmarks.apps.floor:application",
    ADAPTERS: f"{UVICORN} --loop asyncio benchmarks.apps.adapters:application",
    PROVIDER: f"{UVICORN} benchmarks.apps.provider:application",
}


def cpu_seconds(pid: int) -> float:
    """All threads, user and system. The number is Linux's id for the process's clock, which counts nanoseconds."""
    return time.clock_gettime(~pid << 3 | 2)


class Server(Process):
    def __init__(self, name: str, python: Path | str, folder: Path, env: dict[str, str]) -> None:
        self.name, self.port = name, Port()
        self.users = cycle(range(1, USERS + 1))  # taking turns keeps everyone within the default limits
        command = [python, "-m", *COMMANDS[name].format(port=self.port.number).split()]
        super().__init__(command, folder / f"{self.port.number}.log", cwd=folder, env=env)
        if name == GUNICORN:  # Killing the master would leave its workers behind.
            self.stop_signal = signal.SIGTERM

    def ready(self) -> bool:
        return self.port.answers()

    def close(self) -> None:
        super().close()
        self.port.release()
        if "Traceback" in self.log or "error occurred" in self.log:  # The second is a failed write of Chainlit's.
            print(f"{self.name} logged:\n{self.log[-3000:]}", file=sys.stderr)

    def cpu(self) -> float:
        return cpu_seconds(self.pid)

    async def settle(self) -> None:
        """Wait until the process is nearly idle. Chainlit stores an answer after it has told the client of its end."""
        before = float("-inf")
        while (now := self.cpu()) - before > QUIET_SECONDS / 20:
            before = now
            await asyncio.sleep(QUIET_SECONDS)

    def memory(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def get(self, path: str, user: int = 1) -> Any:
        return json.loads(self.read(path, user))

    def read(self, path: str, user: int = 1) -> bytes:
        with closing(HTTPConnection("127.0.0.1", self.port.number, timeout=60)) as http:
            http.request("GET", path, headers={"Cookie": f"sessionid={session_key(user)}"})
            response = http.getresponse()
            if response.status != 200:
                raise RuntimeError(f"{path} answered {response.status}")
            return response.read()

    def counts(self) -> dict[str, int]:
        return self.get("/counts/")

    async def client(self, agent: str = "generator", user: int | None = None) -> Client:
        protocol = ChainlitClient if self.name in PEERS else Client
        return await protocol(self.port.number, user or next(self.users), agent).open()

    @asynccontextmanager
    async def clients(
        self, number: int, agent: str = "generator", user: int | None = None
    ) -> AsyncIterator[list[Client]]:
        opened = [await self.client(agent, user) for _ in range(number)]
        try:
            yield opened
        finally:
            for client in opened:
                await client.close()
            await self.settle()


class Lab:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self.rounds, self._files = folder, rounds, count()
        for name in ("peer.py", "stored_peer.py"):
            shutil.copy(ROOT / "benchmarks/apps" / name, folder)
        # Nothing else is inherited, so no key, proxy or data layer of the caller's reaches a server.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PYTHONPATH": str(ROOT),
            "DJANGO_SETTINGS_MODULE": "benchmarks.apps.settings",
            "BENCH_PROVIDER": "http://127.0.0.1:0",
            "CHAINLIT_AUTH_SECRET": LOGIN_SECRET,
            "PYDANTIC_AI_NO_VERSION_CHECK": "1",
            "TRACELOOP_TELEMETRY": "false",
            "OTEL_SDK_DISABLED": "true",
        }

    @cached_property
    def peer_python(self) -> Path:
        """Chainlit gets our versions of the server, its socket library and the agent's libraries."""
        shared = ("uvicorn", "websockets", "pydantic", "pydantic-ai-slim", "openai", "tiktoken")
        wanted = ["chainlit==2.12.*", "sqlalchemy[asyncio]", "aiosqlite"]
        wanted += [f"{name}=={version(name)}" for name in shared]
        python = PEER_ENVIRONMENT / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", PEER_ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *wanted], check=True)
        return python

    def seed(self, database: dict[str, Any], users: int = USERS, conversations: int = 0, messages: int = 2) -> None:
        self.fill(database, "seed", users, conversations, messages)

    def fill(self, database: dict[str, Any], program: str, *numbers: int) -> None:
        command = [sys.executable, "-m", f"benchmarks.apps.{program}", *map(str, numbers)]
        subprocess.run(command, env={**self.env, "BENCH_DATABASE": json.dumps(database)}, check=True)

    def sqlite(self) -> dict[str, Any]:
        """A new file, set up as the demo's is. Every commit is synced to disk."""
        options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": "PRAGMA journal_mode=WAL"}
        name = str(self.folder / f"{next(self._files)}.sqlite3")
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": name, "OPTIONS": options}

    @cached_property
    def _seeded(self) -> str:
        self.seed(database := self.sqlite())
        return database["NAME"]

    @contextmanager
    def servers(self, *names: str, database: dict[str, Any] | None = None, **env: str) -> Iterator[list[Server]]:
        """Without a database, each gets a seeded SQLite file of its own."""
        with ExitStack() as stack:
            servers = []
            for name in names:
                own = database or self.sqlite()
                if not database:
                    shutil.copy(self._seeded, own["NAME"])
                python = self.peer_python if name in PEERS else sys.executable
                servers.append(
                    Server(name, python, self.folder, {**self.env, "BENCH_DATABASE": json.dumps(own), **env})
                )
                stack.callback(servers[-1].launch().close)
            yield [server.start() for server in servers]

    def interleaved(self, items: list[Any]) -> Iterator[Any]:
        """Every item once a round, in alternating order."""
        for number in range(self.rounds):
            yield from reversed(items) if number % 2 else items
