"""Child processes that a test can kill, pause and start again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.preloaded import spawn
from tests.support.waiting import eventually


def find_program(name, package, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    if not found:
        missing(f"{name} is missing: install the {package} package.")
    return found


def missing(sentence):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(sentence)


def output_of(command, timeout, **options):
    """Run a command that must succeed, and return what it printed."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        child = spawn([str(word) for word in command], stdout=stdout, stderr=stderr, **options)
        try:
            child.wait(timeout)
        finally:
            child.kill()
        stdout.seek(0)
        stderr.seek(0)
        printed = stdout.read()
        assert child.returncode == 0, f"{command}\n{printed[-8000:]}\n{stderr.read()[-8000:]}"
        return printed


def is_paused(pid):
    """Whether every thread has stopped. Only Linux lists the threads."""
    if sys.platform != "linux":
        return subprocess.check_output(["ps", "-o", "state=", "-p", str(pid)]).startswith(b"T")
    try:
        return all(stat.read_text().rpartition(") ")[2][0] == "T" for stat in Path(f"/proc/{pid}").glob("task/*/stat"))
    except OSError:  # A thread ended meanwhile.
        return False


class Port:
    """A loopback port that stays ours while its server is down, so a restart finds it free."""

    def __init__(self):
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.number = self.holder.getsockname()[1]
        if sys.platform != "linux":  # Elsewhere a bound socket would keep the server out too.
            self.holder.close()

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.number)) == 0

    def release(self):
        self.holder.close()


class Process:
    stop_signal = signal.SIGKILL

    def __init__(self, command, log, **options):
        self.command, self.log_file, self.options = [str(word) for word in command], Path(log), options
        self.child = None

    def ready(self):
        raise NotImplementedError

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def launch(self):
        """Start without waiting, so that several processes can load side by side."""
        with self.log_file.open("ab") as log:
            self.child = spawn(self.command, stdout=log, stderr=log, **self.options)
        return self

    def start(self):
        if not self.running:
            self.launch()
        eventually(lambda: not self.running or self.ready(), timeout=120)
        assert self.running, f"{self.command} exited:\n{self.log[-4000:]}"
        return self

    def stop(self, how=None):
        if self.running:
            self.child.send_signal(how or self.stop_signal)
            self.resume()
            try:
                self.child.wait(60)
            finally:
                self.child.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    def pause(self):
        self.child.send_signal(signal.SIGSTOP)
        eventually(lambda: not self.running or is_paused(self.pid))

    def resume(self):
        self.child.send_signal(signal.SIGCONT)

    def close(self):
        self.stop()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()
