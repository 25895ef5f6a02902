"""Child processes that a test can kill, pause and start again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.waiting import eventually


def find_program(name, package, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    if not found:
        missing(f"{name} is missing: install the {package} package.")
    return found


def missing(sentence):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(sentence)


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
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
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
        if self.child.returncode is None:
            os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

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
