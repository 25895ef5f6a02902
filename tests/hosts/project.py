"""A Django project in a folder of its own, driven from outside as its owner would drive it."""

import os
import re
import sys
from pathlib import Path

from tests.support.person import Person
from tests.support.process import Port, Process, output_of

ROOT = Path(__file__).parents[2]
RUNSERVER = "manage.py runserver --noreload 127.0.0.1:{port}"
# What would tie a child to this test run, or to a developer's real services.
INHERITED = ("DJANGO_", "PYTHON", "PYTEST_", "VIRTUAL_ENV", "CHAT_", "DATABASE_URL", "REDIS_URL", "GIT_")


def environment(**changes):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
    return kept | {"PYTHONUNBUFFERED": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1"} | changes


def run(*command, cwd=None, env=None):
    return output_of(command, 900, cwd=cwd or Path.cwd(), env=env or environment())


def samples(page, heading):
    """The fenced blocks below one heading of a page of the manual."""
    section = (ROOT / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", section, re.M | re.S)


class Server(Process):
    def __init__(self, project, command, env):
        self.reservation = Port()
        self.port = self.reservation.number
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(
            [project.python, *command.format(port=self.port).split()],
            project.folder / f"{self.port}.log",
            cwd=project.folder,
            env=project.env | {"PORT": str(self.port)} | env,
        )

    def ready(self):
        return self.reservation.answers()

    def close(self):
        super().close()
        self.reservation.release()
        print(self.log[-6000:])  # pytest shows it if the test failed.


class Project:
    def __init__(self, folder, provider, python=sys.executable, **env):
        self.folder, self.python = folder, python
        self.env = environment(OPENAI_BASE_URL=provider.url, OPENAI_API_KEY="none", **env)

    def run(self, *arguments):
        return run(self.python, *arguments, cwd=self.folder, env=self.env)

    def manage(self, *arguments):
        return self.run("manage.py", *arguments)

    def shell(self, code):
        return self.manage("shell", "--verbosity=0", "--command", code).strip()

    def append(self, *blocks):
        """Add each stretch of code to the end of the file that the comment above it names."""
        for block in blocks:
            before, *pieces = re.split(r"^(?:# |\{# )([\w/]+\.(?:py|html))(?: #\})?\n", block, flags=re.M)
            assert not before.strip(), f"this code names no file: {before}"
            for name, code in zip(pieces[::2], pieces[1::2], strict=True):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (self.folder / name).open("a") as file:
                    file.write(f"\n{code}")

    def server(self, command=RUNSERVER, **env):
        return Server(self, command, env)


class Visitor(Person):
    """Starts signed out, since a host has none of the test site's levers."""

    def __init__(self, server, prefix="", **scopes):
        self.server, self.prefix, self.scopes = server, prefix, scopes
        self.cookies, self.csrf, self.tabs = {}, "", []

    def sign_in(self, path, name, password):
        form = self.request("GET", path).body.decode()
        self.csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
        body = f"username={name}&password={password}".encode()
        reply = self.request("POST", path, body, headers={"Content-Type": "application/x-www-form-urlencoded"})
        assert reply.status == 302, reply
        self.csrf = self.get("session/")["csrfToken"]
        return self

    def lend_cookies(self, page):
        cookies = [{"name": name, "value": value, "url": self.server.url} for name, value in self.cookies.items()]
        page.context.add_cookies(cookies)
