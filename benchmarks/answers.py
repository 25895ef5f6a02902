"""The fake model. A prompt spells out its answer, so that server and client can both work it out."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, dataclass, field
from itertools import count
from random import Random

WORDS = (  # noqa: SIM905
    "the a of to and in is that for it with as on be this by from or can will when each after before your our "
    "request server queue worker cache index table column user account invoice ticket report message deploy "
    "retry timeout limit change check update return store read write slow fast first last usually because"
).split()
COSTLY = {
    "nested brackets": lambda size: "[" * (size // 2) + "]" * (size // 2),
    "open links": lambda size: "[a](" * (size // 4),
    "emphasis marks": lambda size: "*a **b _c " * (size // 10),
    "table cells": lambda size: "|a" * 50 + "|\n" + "|-" * 50 + "|\n" + ("|b" * 50 + "|\n") * (size // 102),
}

_seeds = count()


@dataclass(frozen=True)
class Answer:
    style: str = "prose"
    deltas: int = 500
    rate: float = 100
    width: int = 4  # characters in a delta
    start: float | None = None  # when the first delta is due, on the monotonic clock; by default, once asked
    seed: int = field(default_factory=lambda: next(_seeds))  # no two are alike, so no cache of HTML helps

    @classmethod
    def to(cls, prompt: str) -> "Answer":
        return cls(**json.loads(prompt.partition("\n")[0]))

    def prompt(self) -> str:
        return json.dumps(asdict(self))

    def text(self) -> str:
        size, random = self.deltas * self.width, Random(self.seed)
        if self.style in COSTLY:
            return f"{self.seed}\n\n{COSTLY[self.style](size)}".ljust(size, ".")[:size]
        blocks, text, gap = BLOCKS[self.style], "", " " if self.style == "one paragraph" else "\n\n"
        while len(text) < size:
            text += "".join(block(random) + gap for block in blocks)
        return text[:size]

    async def stream(self) -> AsyncIterator[str]:
        """Like a provider, it keeps to its own clock: a late reader finds deltas waiting."""
        text, start = self.text(), self.start or time.monotonic()
        for index in range(self.deltas):
            await asyncio.sleep(max(0, start + index / self.rate - time.monotonic()))
            yield text[index * self.width : (index + 1) * self.width]


def mixed(index: int) -> str:
    return "markdown" if index % 2 else "prose"


def words(random: Random, number: int) -> str:
    return " ".join(random.choices(WORDS, k=number))


def name(random: Random) -> str:
    return words(random, 2).replace(" ", "_")


def paragraph(random: Random) -> str:
    return " ".join(f"{words(random, random.randint(8, 18)).capitalize()}." for _ in range(4))


def heading(random: Random) -> str:
    return f"## {words(random, 4).capitalize()}\n\n{words(random, 14)} [{name(random)}](https://example.com/docs):"


def bullets(random: Random) -> str:
    return "\n".join(f"- **{words(random, 2)}**: {words(random, 7)} `{name(random)}`" for _ in range(4))


def code(random: Random) -> str:
    lines = [f'    {name(random)} = {name(random)}("{words(random, 2)}", {random.randrange(100)})' for _ in range(6)]
    return "\n".join(["```python", f"def {name(random)}(request):", *lines, "    return request", "```"])


def table(random: Random) -> str:
    rows = [f"| {words(random, 2)} | {random.randrange(1000)} | {words(random, 4)} |" for _ in range(6)]
    return "\n".join([rows[0], "|---|---:|---|", *rows[1:]])


BLOCKS: dict[str, list[Callable[[Random], str]]] = {
    "prose": [paragraph],
    "one paragraph": [paragraph],
    "markdown": [heading, bullets, code, table, paragraph],
}
