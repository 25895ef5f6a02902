"""Counting and saving work. It is counted in steps of a few microseconds, never by the clock."""

from collections.abc import Generator, Hashable
from typing import TypeVar

T = TypeVar("T")

# A computation that can be paused: it yields the steps that it has just spent.
Work = Generator[int, None, T]


class OverBudget(Exception):
    pass


class Meter:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.spent = 0

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self.budget:
            raise OverBudget


def finish(work: Work[T]) -> T:
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: T = stop.value
        return result


class Memo:
    """Recent HTML by source, bounded in characters. A race between threads can only lose an entry."""

    def __init__(self, characters: int) -> None:
        self._half = characters // 2
        self._size = 0
        self._new: dict[Hashable, str] = {}
        self._old: dict[Hashable, str] = {}

    def get(self, source: str, variant: Hashable) -> str | None:
        html = self._new.get((source, variant))
        if html is None and (html := self._old.get((source, variant))) is not None:
            self.put(source, variant, html)
        return html

    def put(self, source: str, variant: Hashable, html: str) -> None:
        size = len(source) + len(html) + 200  # about what an entry itself weighs
        if size > self._half:
            return
        if self._size + size > self._half:
            self._old, self._new, self._size = self._new, {}, 0
        self._size += size
        self._new[source, variant] = html
