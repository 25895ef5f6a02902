"""Starts Python programs by forking a process that has already imported the large libraries.

Those imports are most of what it costs to start a server or a management command. The fork is a whole process, with its
own arguments, environment, folder and signals. It loads Django's settings, the models and the site itself, and it runs
its exit hooks as any Python program does.

Run as a script, this file is the process that forks.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

# Importing one of these must start no thread or event loop, and must not read Django's settings.
LIBRARIES = [
    "anyio._backends._asyncio",
    "autobahn.twisted.websocket",
    "babel.dates",
    "cachetools",
    "celery.bin.celery",
    "chat_scopes.backends.pydantic_ai.backend",
    "chat_scopes.rendering",
    "chat_scopes.streaming.news",
    "cron_descriptor",
    "django.contrib.admin",
    "django.core.asgi",
    "django.core.management",
    "django.db.backends.sqlite3.base",
    "django.db.migrations.autodetector",
    "django.test",
    "genai_prices.data",
    "kombu.transport.redis",
    "latex2mathml.converter",
    "markdown",
    "markdown_it",
    "openai.resources.chat.chat",
    "psycopg",
    "pydantic_ai",
    "pydantic_ai.direct",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
    "pygments.formatters.html",
    "redis.asyncio",
    "requests",
    "twisted.internet.endpoints",
    "twisted.web.http",
    "uvicorn",
    "websockets.server",
    "yaml",
]
# The interpreter reads such variables as it starts, so a command that sets another one cannot be forked.
# `PYTHON` itself is the Makefile's.
UNDERSTOOD = {"PYTHON", "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"}

launcher = None


@contextmanager
def enabled():
    """Only pytest turns it on: a benchmark or a soak would measure memory that the forks share."""
    global launcher
    launcher = Launcher() if sys.platform == "linux" else None  # Elsewhere, system libraries do not survive a fork.
    try:
        yield
    finally:
        if launcher:
            launcher.close()
        launcher = None


def spawn(command, *, stdout, stderr, **options):
    """Like `subprocess.Popen` with no input and two open files."""
    if launcher and can_fork(command, options):
        return launcher.fork(command[1:], stdout, stderr, **options)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, **options)


def can_fork(command, options):
    return (
        command[0] == sys.executable
        and (command[1] == "-m" or command[1].endswith(".py"))
        and options.keys() == {"cwd", "env"}
        and {name for name in options["env"] if name.startswith("PYTHON")} <= UNDERSTOOD
    )


class Launcher:
    def __init__(self):
        self.process, self.lock = None, threading.Lock()

    def start(self):
        self.channel, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-I", "-u", __file__, str(theirs.fileno())]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    def fork(self, arguments, stdout, stderr, cwd, env):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with self.lock, theirs:
            if not self.process:
                self.start()
            socket.send_fds(self.channel, [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        ours.send(json.dumps([arguments, str(cwd), env]).encode())
        return Fork(arguments, ours)

    def close(self):
        if self.process:
            self.channel.close()
            self.process.wait()


class Fork:
    """The part of `Popen` that the tests use. The fork's parent sends its id, and later its exit code."""

    def __init__(self, arguments, reports):
        self.args, self.reports, self.returncode = arguments, reports, None
        self.pid = int(reports.recv(16))
        self.ended = threading.Event()
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        with self.reports:
            self.returncode = int(self.reports.recv(16))
        self.ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self.ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def serve(channel):
    """Fork twice for each request: a parent that reports, and the program. Returns only in the program."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(channel, 1, 3)[1]:
        if os.fork() == 0:
            channel.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            with socket.socket(fileno=descriptors[0]) as reports:
                request = json.loads(reports.recv(2**20))
                if pid := os.fork():
                    report(pid, reports)
            for target, descriptor in enumerate(descriptors[1:], start=1):
                os.dup2(descriptor, target)
                os.close(descriptor)
            return request
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def report(pid, reports):
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        reports.send(b"%d" % pid)
        reports.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def become(arguments, cwd, env):
    """Do what `python -m module ...` or `python script.py ...` does."""
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    is_module = arguments[0] == "-m"
    sys.argv[:] = arguments[is_module:]
    first = cwd if is_module else os.path.dirname(os.path.realpath(sys.argv[0]))
    sys.path[:0] = [first, *filter(None, env.get("PYTHONPATH", "").split(os.pathsep))]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


def skip_teardown(succeeded):
    """The last exit hook. Python would now free the libraries' objects one by one, which copies every page of them."""
    if succeeded.is_set():
        os._exit(0)  # Output is unbuffered.


if __name__ == "__main__":
    atexit.register(skip_teardown, succeeded := threading.Event())
    gc.disable()
    sys.path.insert(0, str(Path(__file__).parents[2]))  # This checkout, whichever one is installed.
    for name in LIBRARIES:
        with suppress(ModuleNotFoundError):  # The environments of the version tests lack some.
            import_module(name)
    del sys.path[0]
    import_module("pydantic_ai.messages").ModelMessagesTypeAdapter.rebuild()  # Otherwise built in each first turn.
    gc.freeze()  # A collection in a fork would copy every page that the libraries' objects are on.
    gc.enable()
    assert threading.active_count() == 1 and "twisted.internet.reactor" not in sys.modules
    try:
        become(*serve(socket.socket(fileno=int(sys.argv[1]))))
    except SystemExit as ending:
        if ending.code not in (None, 0):
            raise
    succeeded.set()
