"""What the scripted model does. A plain string is one text delta; these are the other steps."""

import select
import threading
import uuid
from dataclasses import dataclass

from tests.support.waiting import PATIENCE, eventually


class Gate:
    """Holds the model, or a tool that is given it as `gate`, until the test opens it."""

    def __init__(self):
        self.name = uuid.uuid4().hex
        self.opened = threading.Event()
        self.arrivals, self.hang_ups = [], []

    def open(self):
        self.opened.set()

    def hold(self, connection):
        """Block a server's thread until the gate opens. Raises if its client hangs up first."""
        self.arrivals.append(connection)
        poller = select.poll()
        poller.register(connection, select.POLLIN)
        while not self.opened.wait(0.05):
            if poller.poll(0):
                self.hang_ups.append(connection)
                raise ConnectionAbortedError

    def wait_for_arrival(self, count=1, timeout=PATIENCE):
        eventually(lambda: len(self.arrivals) >= count, timeout)


class Call:
    """A tool call. It ends the model's response; neighbouring calls are made together."""

    def __init__(self, name, /, raw=None, **arguments):
        self.name, self.raw, self.arguments = name, raw, arguments


class Emit:
    """A typed event for the generator agent to yield, such as `Emit("Source", url=...)`."""

    def __init__(self, name, /, **fields):
        self.name, self.fields = name, fields


@dataclass
class Pause:
    seconds: float


@dataclass
class Think:
    text: str


@dataclass
class Fail:
    """An HTTP error if the response has not begun, else an error event in the stream."""

    status: int = 500
    message: str = "PRIVATE-PROVIDER-ERROR"
    code: str | None = None
    retry_after: int | None = None


def words(count, pause=0.0, start=0):
    """Steps that say `0 1 2 ...`, so that a gap or a repeat shows."""
    deltas = [f"{number} " for number in range(start, start + count)]
    return [step for delta in deltas for step in (delta, Pause(pause))] if pause else deltas


def spoken(steps):
    return "".join(step for step in steps if isinstance(step, str))


def responses(steps):
    """Split steps into the model's successive responses. `None` separates two rounds of calls."""
    rounds, previous = [[]], None
    for step in steps:
        if isinstance(previous, Call) and not isinstance(step, Call):
            rounds.append([])
        if step is not None:
            rounds[-1].append(step)
        previous = step
    return rounds
