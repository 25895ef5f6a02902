"""Measures rendering in steps, so that it can be limited and paused.

A step is roughly one token or one look at a line, a few microseconds. Counting steps instead of reading a clock gives
the same HTML on every machine.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

# A computation written as a generator. It yields the steps that it has just spent and returns its result, so the caller
# can stop between yields and let the event loop serve other sockets.
Pausable = Generator[int, None, T]


class OverBudget(Exception):
    """Parsing took too many steps. Whoever catches this shows the text unformatted."""


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.spent = 0

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self.limit:
            raise OverBudget


def run_to_end(computation: Pausable[T]) -> T:
    """Run a computation without pausing and return its result."""
    try:
        while True:
            next(computation)
    except StopIteration as stop:
        result: T = stop.value
        return result
